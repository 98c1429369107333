package oci

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
)

func asSecret(data map[string]string) *connect.Secret {
	secret := &connect.Secret{Name: "oci", Data: make(map[string][]byte)}
	for key, value := range data {
		secret.Data[key] = []byte(value)
	}
	return secret
}

func TestAKeyIsReadAsPeopleSaveIt(t *testing.T) {
	rig, cloud := start(t)
	block, _ := pem.Decode([]byte(ocidouble.Key()))
	//nolint:staticcheck // The OCI command line writes such keys.
	locked, err := x509.EncryptPEMBlock(rand.Reader, block.Type, block.Bytes, []byte("0123"), x509.PEMCipherAES256)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.ParsePKCS1PrivateKey(block.Bytes)
	pkcs8, _ := x509.MarshalPKCS8PrivateKey(key)
	fill := strings.NewReplacer("$tenancy", ocidouble.Tenancy, "$user", ocidouble.User, "$print", cloud.Fingerprint(), "$key", ocidouble.Key(),
		"$locked", fmt.Sprintf("%q", pem.EncodeToMemory(locked)), "$pkcs8", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: pkcs8})))

	for name, data := range map[string]map[string]string{
		"YAML, with a passphrase of digits": {"cloud-provider.yaml": "# ours\nAuth:\n  Region: iad\n  tenancy: '$tenancy'\n  user: $user # a robot\n" +
			"  fingerprint: $print\n  passphrase: 0123\n  key: $locked\nuseInstancePrincipals: false\nloadBalancer:\n  subnets: [a, b]\nvcn:\n"},
		"as the console gives it": {
			"config":          "[DEFAULT]\nuser=$user\nfingerprint=$print\ntenancy=$tenancy\nregion=us-ashburn-1\nkey_file=~/.oci/oci_api_key.pem # TODO\n",
			"oci_api_key.pem": "$pkcs8OCI_API_KEY",
		},
		"a profile, from Windows": {
			"config": "\ufeff; ours\r\n[default]\r\nTENANCY = \"$tenancy\"\r\nregion=iad\r\nuser=admin\r\n[Cleanup]\r\nUser='$user'\r\n" +
				"fingerprint=$print\r\nkey_file=C:\\oci\\api.pem\r\nunknown=1\r\n",
			"profile": "cleanup\n", "api.pem": "$key",
		},
		"the only profile": {"config": "[ROBOT]\nuser=$user\nfingerprint=$print\ntenancy=$tenancy\nregion=iad", "key": "$key"},
		"separate keys":    {"tenancy": "$tenancy\n", "user": "$user", "fingerprint": "$print", "region": "iad", "private_key": "$key"},
	} {
		t.Run(name, func(t *testing.T) {
			for key, value := range data {
				data[key] = fill.Replace(value)
			}
			data["endpoint"] = cloud.URL()
			if err := rig.Connect(asSecret(data).Data); err != nil {
				t.Fatal(err)
			}
			expect(t, rig.Look(launch(rig, 1, doubles.Running, "")), "Running")
		})
	}
}

func TestABadSecretIsExplainedAndNotQuoted(t *testing.T) {
	rig, _ := start(t)
	onDisk := filepath.Join(t.TempDir(), "key.pem")
	if err := os.WriteFile(onDisk, []byte(ocidouble.Key()), 0o600); err != nil {
		t.Fatal(err)
	}
	const user = "[DEFAULT]\ntenancy=t\nuser=u\nfingerprint=f\nregion=iad\n"
	for cause, data := range map[string]map[string]string{
		"not a valid YAML mapping":      {"cloud-provider.yaml": "hunter2"},
		"not an INI file":               {"config": "[DEFAULT]\nhunter2"},
		`no profile "DEFAULT"`:          {"config": "[A]\nuser=a\n[B]\nuser=b"},
		"needs key,":                    {"config": user + "key_file=" + onDisk},
		"not an RSA private key":        {"config": user, "key": "hunter2"},
		"region must be a name":         {"config": user, "key": ocidouble.Key(), "region": "host.test"},
		"pod's own identity":            {"useInstancePrincipals": "true", "endpoint": "https://host.test"},
		"OCI_RESOURCE_PRINCIPAL_REGION": {"cloud-provider.yaml": "useWorkloadIdentity: yes"},
	} {
		if message := fmt.Sprint(rig.Connect(asSecret(data).Data)); !strings.Contains(message, cause) || strings.Contains(message, "hunter2") {
			t.Errorf("got %s, want %s", message, cause)
		}
	}
}

func TestAFileWithNoRegionTakesThePolicys(t *testing.T) {
	secret := asSecret(map[string]string{"cloud-provider.yaml": "auth: {tenancy: t, user: u, fingerprint: f, key: k}"})
	if got, err := readConfig(secret, []string{"eu-frankfurt-1", "iad"}, os.Getenv); err != nil || got.region != "eu-frankfurt-1" {
		t.Errorf("got %q, %v", got.region, err)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add("auth:\n  region: iad\n  useInstancePrincipals: true\ncompartment: c\nlist: [1]", true)
	f.Add("auth: {tenancy: t, user: u, fingerprint: f, region: iad, key: k}", true)
	f.Add("[DEFAULT]\ntenancy=t\nuser='u'\nfingerprint=f # x\nregion=iad\nkey_file=/a/key\n[B]\n", false)
	f.Fuzz(func(t *testing.T, content string, isYAML bool) {
		name := map[bool]string{true: "cloud-provider.yaml", false: "config"}[isYAML]
		got, err := readConfig(asSecret(map[string]string{name: content}), nil, func(string) string { return "" })
		if err == nil && (got.endpoint != "" || got.principal == userPrincipal && len(got.missingUserKeys()) > 0) {
			t.Errorf("accepted %+v", got)
		}
	})
}
