package redfish

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

const (
	password = "hunter2"
	header   = "username: reader\npassword: " + password + "\nbmcs:\n"
)

var fingerprint = strings.Repeat("3A:F1:", 15) + "00:9C"

func secretWith(list string) *connect.Secret {
	return &connect.Secret{Name: "redfish", Data: map[string][]byte{listFile: []byte(list)}}
}

func readOne(t *testing.T, secret *connect.Secret) entry {
	t.Helper()
	got, err := readConfig(secret)
	if err != nil || len(got.entries) != 1 || len(got.skipped) > 0 {
		t.Fatalf("got %+v, %v", got, err)
	}
	return got.entries[0]
}

func TestAListReadsTheSameHoweverItWasSaved(t *testing.T) {
	clean := header + "  - url: https://10.0.9.11\n    fingerprint: " + fingerprint + "\n"
	with := func(old, replacement string) string { return strings.ReplaceAll(clean, old, replacement) }
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	own := "{url: 10.0.9.11, user: reader, password: hunter2, fingerprint: '" + fingerprint + "'}"
	for name, list := range map[string]string{
		"clean":                     clean,
		"Notepad":                   "\ufeff" + with("\n", "\r\n"),
		"PowerShell":                utf16,
		"document markers":          "---\n# Rack 9\n" + clean + "---\n",
		"indented":                  "  " + with("\n", "\n  "),
		"capitals":                  strings.NewReplacer("url", "URL", "username", "UserName", "bmcs", "BMCs", "https", "HTTPS").Replace(clean),
		"no scheme":                 with("https://", ""),
		"a port and a path":         with("10.0.9.11", "10.0.9.11:443/redfish/v1/"),
		"Metal3's address":          with("url: https://10.0.9.11", "address: idrac-virtualmedia://10.0.9.11/redfish/v1/Systems/System.Embedded.1"),
		"a name":                    with("- url", "- name: worker-1\n    url"),
		"twice":                     clean + strings.TrimPrefix(clean, header),
		"a bare fingerprint":        with(fingerprint, strings.ToLower(strings.ReplaceAll(fingerprint, ":", ""))),
		"openssl's fingerprint":     with(fingerprint, "sha256 Fingerprint="+fingerprint),
		"a browser's":               with(fingerprint, strings.ReplaceAll(fingerprint, ":", " ")),
		"a block for a password":    with(password, "|\n  "+password),
		"its own credential":        "username: other\npassword: other\nbmcs: [" + own + "]",
		"JSON with escaped slashes": `{"username": "reader", "password": "hunter2", "bmcs": [{"url": "https:\/\/10.0.9.11", "fingerprint": "` + fingerprint + `"}]}`,
		"only a list":               "- " + own,
		"a merged anchor":           "dell: &dell " + own + "\nbmcs:\n  - <<: *dell\n",
		"only an address":           "fingerprint: " + fingerprint + "\n" + header + "  - 10.0.9.11",
		"JSON":                      `{"username": "reader", "password": "hunter2", "bmcs": [{"url": "https://10.0.9.11", "fingerprint": "` + fingerprint + `"}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			want := entry{address: "10.0.9.11", username: "reader", password: password, fingerprint: fingerprint}
			if got := readOne(t, secretWith(list)); got != want {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestAPasswordStaysAsItWasTyped(t *testing.T) {
	for _, typed := range []string{"0123", "yes", "No", "null", "~", "1e3", "0x1F", "1_000", "2030-01-01", "12:30", "a#b", "pässwörd"} {
		if got := readOne(t, secretWith("username: reader\npassword: "+typed+"\nbmcs: [bmc]")); got.password != typed {
			t.Errorf("%s became %s", typed, got.password)
		}
	}
}

func TestTheCredentialMayHaveKeysOfItsOwnInTheSecret(t *testing.T) {
	secret := &connect.Secret{Data: map[string][]byte{"bmcs.yml": []byte("bmcs: [bmc]"), "username": []byte("reader\n"), "password": []byte("0123\n")}}
	if got := readOne(t, secret); got != (entry{address: "bmc", username: "reader", password: "0123"}) {
		t.Errorf("got %+v", got)
	}
}

func TestEachAddressHasOneSpelling(t *testing.T) {
	for written, want := range map[string]string{
		"BMC-1.Example.com":        "bmc-1.example.com",
		"fd00:0::11":               "[fd00::11]",
		"https://[FD00::11]:8443/": "[fd00::11]:8443",
		"redfish+https://bmc:0443": "bmc",
	} {
		if got, err := parseAddress(written); got != want {
			t.Errorf("%s: got %s, %v", written, got, err)
		}
	}
}

func TestABadEntryIsNamedAndStopsNoOther(t *testing.T) {
	for written, cause := range map[string]string{
		"":                                     "its url is empty",
		"{fingerprint: ab}":                    "it has no url",
		"[a, b]":                               "its url is empty or not text",
		"http://10.0.9.2":                      "must start with https://",
		"ipmi://10.0.9.2":                      "must start with https://",
		"https://root:hunter2@10.0.9.2":        "holds a credential",
		"https://proxy/bmc-2":                  "not under /redfish",
		"10.0.9.011":                           "is no address",
		"10.0.9.2-20":                          "is no address",
		"10.0.9.2:99999":                       "is no address",
		"10.0.9.2, 10.0.9.3":                   "is no address",
		"{url: b, insecure: true}":             "(line 5, b): it has another key than url",
		"{url: b, password: x,hunter2}":        "another key",
		"{url: b, url: c}":                     "a key twice",
		"{url: b, host: c}":                    "in two spellings",
		"{url: b, password: }":                 "its password is empty",
		"{url: b, password: !hunter2 x}":       "quote a value",
		"{url: b, password: [hunter2]}":        "quote a value",
		"{url: b, username: 'reader:hunter2'}": "has a colon",
		"{url: b, fingerprint: '3A:F1:...'}":   "64 hex digits",
		"{url: 10.0.9.1, password: other}":     "an earlier entry has the same url",

		"{url: b, fingerprint: " + strings.Repeat("ab", 20) + "}": "is SHA-1",
	} {
		got, err := readConfig(secretWith(header + "  - 10.0.9.1\n  - " + written + "\n  - 10.0.9.9\n"))
		if err != nil || len(got.skipped) != 1 {
			t.Errorf("%s: got %+v, %v", written, got, err)
			continue
		}
		message := got.skipped[0].Error()
		if !strings.HasPrefix(message, "entry 2 of bmcs.yaml (line 5") || !strings.Contains(message, cause) || strings.Contains(message, password) {
			t.Errorf("%s: got %s", written, message)
		}
		if len(got.entries) != 2 || got.entries[0].password != password || got.entries[1].address != "10.0.9.9" {
			t.Errorf("%s: the others are %+v", written, got.entries)
		}
	}
}

func TestAListThatIsOfNoUseIsAnError(t *testing.T) {
	manyKeys := ""
	for i := range maxKeys {
		manyKeys += fmt.Sprintf("key%d: x\n", i)
	}
	for cause, list := range map[string]string{
		"needs the key bmcs.yaml":          " \n",
		"lists no BMC":                     header,
		"not valid YAML, near line 4":      header + "\t- 10.0.9.1",
		"a value that begins with *":       "password: *hunter2\nbmcs: [a]",
		"a second document at line 5":      header + "  - a\n---\nbmcs: [b]",
		"its password is empty":            "password: #hunter2\nbmcs: [a]",
		"(line 2, a): it has no username":  "password: hunter2\nbmcs: [a]",
		"(line 2, a): it has no password":  "username: reader\nbmcs: [a]",
		"more than 5000 BMCs":              header + strings.Repeat("  - a\n", maxBMCs+1),
		"more than 100 keys":               manyKeys + header,
		"bmcs.yaml is larger than 1 MiB":   header + "  - a\n# " + strings.Repeat("x", maxListSize),
		"ca.crt: the CA holds no PEM cert": header + "  - a",
	} {
		secret := secretWith(list)
		secret.Data["ca.crt"] = []byte("not PEM")
		if _, err := newSource(&connect.Env{Secret: secret}); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), password) {
			t.Errorf("want %q, got %v", cause, err)
		}
	}
}

func FuzzReadConfig(f *testing.F) {
	f.Add(header + "  - &a {url: 'https://[fd00::1]:8443', fingerprint: " + fingerprint + "}\n  - <<: *a\n  - b\n")
	f.Fuzz(func(t *testing.T, list string) {
		got, _ := readConfig(secretWith(list))
		if slices.ContainsFunc(got.entries, func(e entry) bool { return e.address == "" || e.username == "" || e.password == "" }) {
			t.Errorf("got %+v", got)
		}
	})
}
