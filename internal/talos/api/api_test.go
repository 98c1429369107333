package api

import (
	"encoding/base64"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

var keyLine = regexp.MustCompile(`key: (\S+)`)

func start(t *testing.T) (double *talosdouble.Double, machine talosdouble.Member, talosconfig, key string) {
	t.Helper()
	double, err := talosdouble.Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(double.Close)
	machine = double.Add(talosdouble.Member{Name: "cp-1", Address: netip.MustParseAddr("127.0.1.1"), ControlPlane: true})
	talosconfig = string(double.Talosconfig(talosdouble.Reader))
	return double, machine, talosconfig, keyLine.FindStringSubmatch(talosconfig)[1]
}

func secret(key, value string) *connect.Secret {
	return &connect.Secret{Name: "talos", Data: map[string][]byte{key: []byte(value)}}
}

func TestTalosconfigsWorkAsPeopleSaveThem(t *testing.T) {
	double, machine, plain, key := start(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	endpoints := regexp.MustCompile(`endpoints:\s+- \S+`)
	for name, saved := range map[string]string{
		"plain":                     plain,
		"a byte-order mark, CRLF":   "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"redirected in PowerShell":  utf16,
		"a comment and a marker":    "# production\n---\n" + plain + "\n\n",
		"no current context":        strings.Replace(plain, "context: double\n", "", 1),
		"other contexts":            strings.Replace(plain, "contexts:\n", "contexts:\n    empty:\n    old: {endpoints: [127.0.0.1:1]}\n", 1),
		"a folded key":              strings.Replace(plain, key, key[:40]+"\n            "+key[40:], 1),
		"a default node":            plain + "        nodes: [127.0.9.9]\n",
		"no endpoints":              endpoints.ReplaceAllString(plain, "endpoints: []"),
		"the old word for endpoint": endpoints.ReplaceAllString(plain, "target: "+double.Endpoint()),
		"a URL":                     strings.Replace(plain, double.Endpoint(), "https://"+double.Endpoint()+"/", 1),
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "config")
			if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
				t.Fatal(err)
			}
			for from, read := range map[*connect.Secret]func(*connect.Env) (*Config, error){
				secret("config", saved):      FromSecret,
				secret("talosconfig", saved): FromSecret,
				nil:                          func(env *connect.Env) (*Config, error) { return FromFile(path, env) },
			} {
				config, err := read(&connect.Env{Secret: from, Dial: double.Dial})
				if err != nil {
					t.Fatal(err)
				}
				reached, err := config.Reach(t.Context(), &nodes.Node{Addresses: []netip.Addr{machine.Address}})
				if err != nil {
					t.Fatal(err)
				}
				reached.Close()
				if reached.NodeID != machine.NodeID {
					t.Errorf("%s answered", reached.NodeID)
				}
			}
		})
	}
}

func TestABadTalosconfigIsExplainedAndNeverQuoted(t *testing.T) {
	double, _, plain, key := start(t)
	_, _, _, otherKey := start(t)
	for _, c := range []struct{ saved, want string }{
		{"", "needs the key config"},
		{key, "not a talosconfig"},
		{base64.StdEncoding.EncodeToString([]byte(plain)), "not a talosconfig"},
		{"kind: Config\ncontexts:\n- name: " + key, "not a talosconfig"},
		{strings.Replace(plain, "key: ", "key: *", 1), "not a talosconfig"},
		{strings.Replace(plain, "context: double", "context: "+key, 1), "must be one of double"},
		{"context: a\ncontexts:\n  a:\n", "context is empty"},
		{"context: a\ncontexts:\n  a: {auth: {siderov1: {identity: me}}}", "Omni"},
		{keyLine.ReplaceAllString(plain, ""), "needs key"},
		{strings.Replace(plain, key, key+"!", 1), "needs key"},
		{strings.Replace(plain, key, otherKey, 1), "crt and key"},
		{regexp.MustCompile(` ca: \S+`).ReplaceAllString(plain, " ca: "+key), "ca holds no"},
		{strings.Replace(plain, double.Endpoint(), "https://me:"+key[:20]+"@127.0.0.1", 1), "endpoint number 1"},
	} {
		_, err := FromSecret(&connect.Env{Secret: secret("config", c.saved)})
		if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), `Secret "talos"`) || strings.Contains(err.Error(), key[:7]) {
			t.Errorf("want %q, got %v", c.want, err)
		}
	}

	env := &connect.Env{Secret: secret("config", plain)}
	if _, err := FromSecret(env); err != nil || env.Scrub(key) != "[redacted]" {
		t.Errorf("the key is not concealed: %v", err)
	}
}

func TestEndpointsGetAPortAndNeedNoClusterDNS(t *testing.T) {
	for given, want := range map[string]string{
		"192.0.2.1":                             "192.0.2.1:50000",
		" cp.example:443 ":                      "cp.example:443", //nolint:gocritic // The spaces are the case.
		"https://cp.example":                    "cp.example:443",
		"2001:db8::1":                           "[2001:db8::1]:50000",
		"[2001:db8::1]":                         "[2001:db8::1]:50000",
		"[2001:db8::1]:7":                       "[2001:db8::1]:7",
		"talos.default.example":                 "talos.default.example:50000",
		"talos.default":                         "",
		"talos.default.svc.cluster.local:50000": "",
		"192.0.2.1,192.0.2.2":                   "refused",
		"192.0.2.1/24":                          "refused",
		"192.0.2.1:70000":                       "refused",
		"unix:///run/apid.sock":                 "refused",
	} {
		endpoints, err := parseEndpoints([]string{given})
		got := strings.Join(endpoints, " ")
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", given, got, want)
		}
	}
}

func TestAMachineIDIsTheStartOfTheNodeID(t *testing.T) {
	_, machine, _, _ := start(t)
	for nodeID, want := range map[string]string{machine.NodeID: machine.MachineID(), "": "", "short": "", "not base62!": ""} {
		if got := MachineID(nodeID); got != want {
			t.Errorf("%q gives %q, want %q", nodeID, got, want)
		}
	}
}

type endlessStream struct{ grpc.ClientStream }

func (endlessStream) RecvMsg(any) error { return nil }

func TestAnEndlessReplyIsCutOff(t *testing.T) {
	for size, want := range map[int]int{1: maxMessages, maxMessageSize: connect.MaxReply/maxMessageSize - 1} {
		stream, message := &boundedStream{ClientStream: endlessStream{}}, wrapperspb.Bytes(make([]byte, size))
		received := 0
		for received <= maxMessages && stream.RecvMsg(message) == nil {
			received++
		}
		if received != want {
			t.Errorf("%d messages of %d bytes came through, want %d", received, size, want)
		}
	}
}
