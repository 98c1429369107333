package vsphere

import (
	"fmt"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
)

type values = map[string]string

func read(data values) (string, error) {
	secret := &connect.Secret{Name: "vsphere", Data: map[string][]byte{}}
	for key, value := range data {
		secret.Data[key] = []byte(value)
	}
	configs, err := readConfig(secret)
	var described []string
	for _, c := range configs {
		described = append(described, fmt.Sprint(c.user, ":", c.password, "@", c.server, ":", c.port, c.datacenters, c.insecure, c.ca))
	}
	return strings.Join(described, " "), err
}

var goodSecrets = map[string]values{
	"me:rancher@a.test:8443[] false": {"vsphere.yaml": "vcenter:\n  a.test: {port: 8443}", "a.test.username": "me", "a.test.password": "rancher"},
	"me:either@a.test:443[] true":    {"vsphere.conf": "global: {insecureFlag: y, user: me, password: either}\nvcenter: {a.test: {insecureFlag: false}}"},
	"me:later@a.test:443[] false":    {"vsphere.conf": "global: {server: a.test, user: me, password: earlier, password: later}"},
	"me:0123@a.test:443[] false":     {"a.test.username": "me", "a.test.password": "0123\n"},
	"me:pw@fd00::1:443[] false":      {"server_v6": "fd00::1", "username_v6": "me", "password_v6": "pw"},
	"me:pw@a.test:8443[] true":       {"GOVC_URL": "https://me@a.test:8443/sdk", "GOVC_PASSWORD": "pw", "GOVC_INSECURE": "1"},
	"me:0123@a.test:443[A B] truePEM you:pw@b.test:8443[C] truePEM": {
		"vsphere.conf": "# ours\nglobal:\n  insecureFlag: true\n  user: me\n  password: 0123\n  caFile: /etc/ssl/vc.pem\n  datacenters: [A, B]\n" +
			"vcenter:\n  A.test:\n  tenant-b:\n    server: b.test\n    port: 8443\n    datacenters: C\nlabels: {zone: z}\n",
		"b.test.username": "you", "b.test.password": "pw", "vc.pem": "PEM",
	},
	`dom\me:p#w@b.test:443[A B] true dom\me:own@c.test:443[] true dom\me:p#w@a.test:443[] true`: {
		"vsphere.conf": "; ours\n[Global]\nuser = \"dom\\\\me\"\npassword = \"p#w\"\ninsecure-flag = \"1\"\nserver = a.test\n\n[VirtualCenter \"b.test\"]\ndatacenters = \"A, B\"\n" +
			"[virtualcenter \"tenant\"]\nserver =\u00a0c.test\npassword = own\n[Workspace]\nserver = ignored.test\n",
	},
}

func TestTheControllersSecretAndFileAreRead(t *testing.T) {
	for want, data := range goodSecrets {
		if got, err := read(data); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestABadFileIsExplainedAndNotQuoted(t *testing.T) {
	const login = "global: {user: me, password: hunter2, "
	for file, cause := range (values{
		"hunter2":                                   "not a valid YAML mapping",
		"global:\n  password: *hunter2":             "not a valid YAML mapping",
		"kind: ConfigMap\ndata: {a: hunter2}":       "needs global, or vcenter",
		login + "}\nvcenter: [{server: a.test}]":    "an entry under each vCenter's name",
		login + "}":                                 "with a vCenter in it",
		login + "server: 'https://hunter2@a.test'}": "with no scheme, port or path",
		login + "server: a.test, port: https}":      "must be a number",
		login + "server: a.test, thumbprint: AB}":   "SHA-1 or SHA-256",
		"vcenter: {a.test: {}}":                     "needs the keys a.test.username and a.test.password",
		"[Global]\npassword = \"hunter2":            "line 2 does not end",
	}) {
		if _, err := read(values{"vsphere.conf": file}); !strings.Contains(fmt.Sprint(err), cause) || strings.Contains(fmt.Sprint(err), "hunter2") {
			t.Errorf("%q: got %v", file, err)
		}
	}
}

func FuzzConfig(f *testing.F) {
	for _, data := range goodSecrets {
		f.Add(data["vsphere.conf"])
	}
	f.Fuzz(func(t *testing.T, file string) {
		configs, err := readConfig(&connect.Secret{Data: map[string][]byte{"vsphere.conf": []byte(file)}})
		for _, c := range configs {
			if err == nil && (strings.ContainsAny(c.server+c.port, "/@?# ") || c.password == "") {
				t.Errorf("accepted %+v", c)
			}
		}
	})
}
