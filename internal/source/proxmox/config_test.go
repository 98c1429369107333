package proxmox

import (
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
)

type keys = map[string]string

// connect uses a Secret with the double's CA and those keys, in which $NAMES stand for the double's own.
func (l lab) connect(values keys) error {
	secret := l.Secret()
	delete(secret, "config.yaml")
	fill := strings.NewReplacer("$URL", l.URL(), "$SECRET", l.Credentials()[0], "$ID", proxmoxdouble.TokenID, "$USER", proxmoxdouble.User, "$CA", string(secret["ca.crt"]))
	for key, value := range values {
		secret[key] = []byte(fill.Replace(value))
	}
	return l.Connect(secret)
}

const (
	oneCluster = "clusters:\n- url: $URL\n  region: cluster-1\n"
	token      = "  token_id: $ID\n  token_secret: $SECRET\n"
	password   = "  username: $USER\n  password: $SECRET\n"
	tokenFiles = "  token_id_file: /run/secrets/id\n  token_secret_file: /run/secrets/key\n"
)

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	for name, secret := range map[string]keys{
		"untidy config.yaml": {"config.yaml": "\ufeff---\r\n# ours\r\nfeatures: {provider: capmox}\r\nClusters:\r\n  - URL: '$URL/api2/json/'\r\n" +
			"    Region: cluster-1 # the lab\r\n    Token-ID: \"$ID\"\r\n    tokenSecret: $SECRET\r\n    colour: blue\r\n"},
		"password":              {"config.yaml": oneCluster + password},
		"token beside password": {"config.yaml": oneCluster + token + "  username: old\n  password: old"},
		"insecure":              {"config.yaml": oneCluster + token + "  insecure: true", "ca.crt": ""},
		"files by name":         {"config.yaml": oneCluster + tokenFiles, "id": "$ID\n", "key": "$SECRET\n"},
		"files by region":       {"config.yaml": oneCluster + tokenFiles, "cluster-1.token_id": "$ID", "cluster-1.token_secret": "$SECRET"},
		"CAPMOX variables":      {"PROXMOX_URL": "$URL/\n", "PROXMOX_TOKEN": "$ID\r\n", "PROXMOX_SECRET": "$SECRET\n"},
		"CAPMOX keys":           {"url": "$URL", "token": "$ID", "secret": "$SECRET", "root_ca": "$CA", "ca.crt": ""},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, byCAPMOX)
			if err := l.connect(secret); err != nil {
				t.Fatal(err)
			}
			found := l.node(live)
			found.ProviderID = l.expect(live, running, "").MachineID
			if got := l.Look(found)[0]; got.Verdict != running {
				t.Errorf("by %s: got %+v", found.ProviderID, got)
			}
			l.expect(dead, gone, "")
		})
	}
}

func TestBadSecretsNameTheCauseAndQuoteNoCredential(t *testing.T) {
	const second = "- url: $URL\n  region: cluster-2\n"
	for want, secret := range map[string]keys{
		"config.yaml, or the keys url": {"token": "$SECRET"},
		"not a valid YAML":             {"config.yaml": oneCluster + "  token_secret: *$SECRET"},
		"a list named clusters":        {"config.yaml": "clusters: $SECRET"},
		"must be a URL":                {"url": "$SECRET"},
		"user@realm!name":              {"url": "$URL", "token": "$SECRET", "secret": "$ID"},
		"line break":                   {"url": "$URL", "token": "$ID", "secret": "$SECRET\n$SECRET"},
		"or username and password":     {"config.yaml": oneCluster},
		"a region of its own":          {"config.yaml": oneCluster + token + "- url: $URL\n  region: cluster-1\n" + token},
		"<region>.token_id":            {"config.yaml": oneCluster + tokenFiles + second + tokenFiles, "id": "$ID", "key": "$SECRET"},
		"key ca.crt":                   {"config.yaml": oneCluster + token, "ca.crt": ""},
	} {
		l := newLab(t, byVMID)
		if err := l.connect(secret); err == nil {
			l.expect(dead, unknown, want)
		} else if message := err.Error(); !strings.Contains(message, want) || strings.Contains(message, l.Credentials()[0][:6]) {
			t.Errorf("got %q, want %q and no credential", message, want)
		}
	}
}

func TestRegionsChooseAmongTheClusters(t *testing.T) {
	secret := &connect.Secret{Data: map[string][]byte{
		"config.yaml": []byte("clusters: [{region: unfinished}, {region: b, url: 'https://b.invalid', username: u, password: 0123}]"),
	}}
	want := clusterConfig{region: "b", url: "https://b.invalid/api2/json", username: "u", password: "0123"}
	if got, err := readConfig(secret, []string{"b"}); err != nil || len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, %v", got, err)
	}
	if _, err := readConfig(secret, []string{"c"}); err == nil || !strings.Contains(err.Error(), "unfinished, b") {
		t.Errorf("got %v, want the regions that there are", err)
	}
}

func TestPasswordSession(t *testing.T) {
	l := newLab(t, byVMID)
	if err := l.connect(keys{"config.yaml": oneCluster + password}); err != nil {
		t.Fatal(err)
	}
	// A round is the status, the list and the one VM.
	for _, step := range []struct {
		name  string
		do    func()
		calls int
		found bool
	}{
		{"first login", func() {}, 4, true},
		{"ticket kept", func() {}, 3, true},
		{"ticket revoked", l.RevokeTickets, 5, true},
		{"second factor", func() { l.Clock.Step(ticketTTL); l.SetQuirks(quirks{SecondFactor: true}) }, 1, false},
		{"password changed", l.Rotate, 1, false},
		{"during the pause", func() { l.Clock.Step(time.Minute) }, 0, false},
		{"after the pause", func() { l.Clock.Step(connect.PasswordPause) }, 1, false},
	} {
		step.do()
		before := l.Fleet.Calls()
		got := l.Look(l.node(live))[0]
		if calls := l.Fleet.Calls() - before; calls != step.calls || got.Exists() != step.found || got.Verdict == gone {
			t.Errorf("%s: %d calls, and %+v", step.name, calls, got)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, seed := range []string{token, password, tokenFiles, "  token_id: a!b\n  token_secret: c\n- {}"} {
		f.Add(strings.ReplaceAll(oneCluster, "$URL", "https://a.invalid")+seed, "serial=a,uuid=5F1C09AA-B2E4-4710-87C3-000000000064")
	}
	f.Fuzz(func(t *testing.T, file, smbios string) {
		clusters, err := readConfig(&connect.Secret{Data: map[string][]byte{"config.yaml": []byte(file)}}, nil)
		if (err == nil) == (len(clusters) == 0) {
			t.Errorf("got %d clusters and %v", len(clusters), err)
		}
		for _, c := range clusters {
			if !strings.HasSuffix(c.url, "/api2/json") || c.password == "" && c.tokenSecret == "" {
				t.Errorf("accepted %+v", c)
			}
		}
		if uuid, _ := (vmConfig{Digest: "d", SMBIOS: smbios}).uuid(); uuid != "" && !infra.IsUUID(swapped(uuid)) {
			t.Errorf("read the UUID %q", uuid)
		}
	})
}

func TestArgsSetTheUUIDOnlyThroughUUIDAndSMBIOS(t *testing.T) {
	const own, other = "11111111-2222-4333-8444-555555555555", "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee"
	for args, want := range map[string]string{
		"-device vfio-pci,sysfsdev=/sys/bus/mdev/devices/uuid-1": own,
		"-device nvme-ns,drive=d,uuid=" + other:                  own,
		"-smbios type=0,vendor=x -device nvdimm,uuid=" + other:   own,
		"-smbios 'type=0,vendor=x' -device nvdimm,uuid=" + other: own,
		"-uuid " + other: other,
		"-cpu host --uuid '" + strings.ToUpper(other) + "'": other,
		"-smbios type=1,serial=7,uuid=" + other + ",sku=x":  other,
		`-smbios "type=1,product=My VM,uuid=` + other + `"`: other,
		`-smbios type=1,product="My VM",uuid=` + other:      other,
		"-uuid " + own + " -smbios type=1,uuid=" + other:    other,
		"-smbios type=1,uuid=oops":                          "",
	} {
		if got, err := (vmConfig{Digest: "d", SMBIOS: "uuid=" + own, Args: args}).uuid(); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", args, got, err)
		}
	}
}
