//go:debug x509usefallbackroots=1

package azure

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/azuredouble"
)

// With no Secret there is no ca.crt, so the test servers' certificate stands in for the system's roots.
func init() {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	x509.SetFallbackRoots(roots)
}

func secretOf(pairs ...string) *connect.Secret {
	secret := &connect.Secret{Name: "azure", Data: map[string][]byte{}}
	for i := 0; i < len(pairs); i += 2 {
		secret.Data[pairs[i]] = []byte(pairs[i+1])
	}
	return secret
}

// lookWith asks about a running VM, with a Secret of those keys and values and the double's endpoints.
func (r rig) lookWith(t *testing.T, pairs ...string) conformance.Finding {
	t.Helper()
	if err := r.Connect(secretOf(append(pairs, "resourceManagerEndpoint", r.azure.URL(), "activeDirectoryEndpoint", r.azure.URL())...).Data); err != nil {
		t.Fatal(err)
	}
	return r.Look(r.one("", 1, doubles.Running))[0]
}

const application = "tenantId: " + azuredouble.Tenant + "\naadClientId: " + azuredouble.ClientID + "\n"

func TestAClientSecretIsReadAsPeopleSaveIt(t *testing.T) {
	r := newRig(t)
	password := r.azure.Credentials()[0]
	for name, pairs := range map[string][]string{
		"YAML with comments": {"cloud-config", "# for the cluster\n" + application + "AADCLIENTSECRET: '" + password + "' # expires in May\ntagsMap: {a: b}\n"},
		"JSON from Windows": {"azure.json", fmt.Sprintf("\ufeff{\r\n\t\"TenantID\": %q,\r\n\t\"aadClientId\":%q,\r\n\t\"aadClientSecret\": %q,\r\n\t\"x\": null\r\n}\r\n",
			azuredouble.Tenant, azuredouble.ClientID, password)},
		"separate keys":         {"azure_tenant_id", azuredouble.Tenant + "\n", "AZURE_CLIENT_ID", azuredouble.ClientID, "client-secret", password + "\r\n"},
		"a key beside the file": {"cloud-config", application + "aadClientSecret: old", "clientSecret", password},
	} {
		conformance.Expect(t, name, r.lookWith(t, pairs...), running, "")
	}
}

func TestARefusedSecretCostsOneSignInAndAlwaysReadsTheSame(t *testing.T) {
	r := newRig(t)
	r.azure.Rotate()
	asked := r.put("", 1, 5, doubles.Terminated)
	first, second := r.Look(asked...)[0], r.Look(asked...)[4]
	expectUnknown(t, first, "AADSTS7000215")
	if first.Message != second.Message || r.azure.SignIns() != 2 {
		t.Errorf("%d sign-ins gave %q and %q", r.azure.SignIns(), first.Message, second.Message)
	}
}

func TestTheTokenIsKeptBetweenRounds(t *testing.T) {
	r := newRig(t)
	for range 3 {
		conformance.Expect(t, "running", r.Look(r.one("", 1, doubles.Running))[0], running, "")
	}
	if r.azure.SignIns() != 1 {
		t.Errorf("signed in %d times", r.azure.SignIns())
	}
}

func TestAPEMCertificateSignsIn(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, &key.PublicKey, key)
	if err != nil {
		t.Fatal(err)
	}
	bundle := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	pairs := []string{"cloud-config", application + "aadClientCertPassword: unused", "clientCertificate", "\ufeff" + strings.ReplaceAll(bundle, "\n", "\r\n")}

	r := newRig(t)
	expectUnknown(t, r.lookWith(t, pairs...), "signing in")
	r.azure.TrustCertificate(&x509.Certificate{PublicKey: &key.PublicKey})
	conformance.Expect(t, "once registered", r.lookWith(t, pairs...), running, "")
}

func TestAPKCS12CertificateComesFromTheSecretAndNeverFromThePod(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/Azure/azure-sdk-for-go/sdk/azidentity").Output()
	if err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(strings.TrimSpace(string(module)), "testdata", "certificate_encrypted_key.pfx")
	archive, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	chain, _, err := azidentity.ParseCertificates(archive, []byte("password"))
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	r.azure.TrustCertificate(chain[0])
	config := application + "aadClientCertPassword: password\naadClientCertPath: " + file
	conformance.Expect(t, "in the Secret", r.lookWith(t, "cloud-config", config, filepath.Base(file), string(archive)), running, "")
	if err := r.Connect(secretOf("cloud-config", config).Data); err == nil || !strings.Contains(err.Error(), "clientCertificate") {
		t.Errorf("on disk only: got %v", err)
	}
}

func TestWorkloadIdentitySendsThePodsOwnTokenFile(t *testing.T) {
	r := newRig(t)
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("projected-token"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.azure.TrustFederatedToken("projected-token")
	for name, value := range map[string]string{
		"AZURE_FEDERATED_TOKEN_FILE": file, "AZURE_TENANT_ID": azuredouble.Tenant, "AZURE_CLIENT_ID": azuredouble.ClientID,
		"AZURE_AUTHORITY_HOST": r.azure.URL() + "/", "AZURE_RESOURCE_MANAGER_ENDPOINT": r.azure.URL(),
	} {
		t.Setenv(name, value)
	}
	id := infra.ID{Key: r.one("", 1, doubles.Running).ProviderID}
	for name, secret := range map[string]*connect.Secret{
		"no Secret":         nil,
		"the file asks for": secretOf("azure.json", `{"useFederatedWorkloadIdentityExtension": true, "aadFederatedTokenFile": "`+file+`-other"}`),
	} {
		r.Env.Secret = secret
		source, err := New(v1alpha1.AzureSource{}, r.Env)
		if err != nil {
			t.Fatal(err)
		}
		if got := source.Get(t.Context(), []infra.ID{id}, false)[0]; got.Machine == nil {
			t.Errorf("%s: got %v", name, got.Err)
		}
		if _, err := source.List(t.Context(), infra.ByName); err == nil || !strings.Contains(err.Error(), "set subscription and resourceGroups") {
			t.Errorf("%s: a list with no scope gave %v", name, err)
		}
	}
}

func TestAnIdentityBindingSignsInThroughTheClustersProxy(t *testing.T) {
	r := newRig(t)
	file := filepath.Join(t.TempDir(), "token")
	if err := os.WriteFile(file, []byte("bound-token"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.azure.TrustFederatedToken("bound-token")
	authority, _ := url.Parse(r.azure.URL())
	var proxied atomic.Int32
	proxy := httptest.NewTLSServer(http.StripPrefix("/exchange", &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) {
		proxied.Add(1)
		request.SetURL(authority)
	}}))
	defer proxy.Close()
	for name, value := range map[string]string{
		"AZURE_FEDERATED_TOKEN_FILE": file, "AZURE_TENANT_ID": azuredouble.Tenant, "AZURE_CLIENT_ID": azuredouble.ClientID,
		"AZURE_AUTHORITY_HOST": r.azure.URL(), "AZURE_RESOURCE_MANAGER_ENDPOINT": r.azure.URL(), "AZURE_KUBERNETES_TOKEN_PROXY": proxy.URL + "/exchange",
		"AZURE_KUBERNETES_CA_DATA": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: proxy.Certificate().Raw})),
	} {
		t.Setenv(name, value)
	}
	r.Env.Secret = nil
	for serverName, found := range map[string]bool{proxy.Certificate().DNSNames[0]: true, "another.test": false} {
		t.Setenv("AZURE_KUBERNETES_SNI_NAME", serverName)
		source, err := New(v1alpha1.AzureSource{}, r.Env)
		if err != nil {
			t.Fatal(err)
		}
		if got := source.Get(t.Context(), []infra.ID{{Key: r.one("", 1, doubles.Running).ProviderID}}, false)[0]; (got.Err == nil) != found {
			t.Errorf("%s: got %+v", serverName, got)
		}
	}
	if proxied.Load() == 0 || r.azure.SignIns() != 1 {
		t.Errorf("%d calls through the proxy, and %d sign-ins", proxied.Load(), r.azure.SignIns())
	}
}

func podInChina(name string) string {
	return map[string]string{
		"AZURE_FEDERATED_TOKEN_FILE": "token", "AZURE_TENANT_ID": "t", "AZURE_CLIENT_ID": "c", "AZURE_AUTHORITY_HOST": "https://login.chinacloudapi.cn/",
	}[name]
}

// These stop at the config, as a managed identity would call the metadata service.
func TestTheConfigChoosesTheIdentityAndTheCloud(t *testing.T) {
	for _, test := range []struct {
		secret   *connect.Secret
		signIn   signIn
		endpoint string
	}{
		{nil, byWorkloadIdentity, "https://management.chinacloudapi.cn"},
		{secretOf("azure.json", application+"aadClientSecret: s"), byClientSecret, "https://management.azure.com"},
		{secretOf("azure.json", application+"aadClientSecret: s", "AZURE_AUTHORITY_HOST", "https://login.microsoftonline.us"), byClientSecret, "https://management.usgovcloudapi.net"},
		{secretOf("azure.json", `{"cloud":"AzureUSGovernmentCloud","aadClientSecret":"msi","useManagedIdentityExtension":true,
			"resourceManagerEndpoint":"https://management.usgovcloudapi.net/"}`), byManagedIdentity, "https://management.usgovcloudapi.net"},
	} {
		if got, err := readConfig(test.secret, podInChina); err != nil || got.signIn != test.signIn || got.endpoint != test.endpoint {
			t.Errorf("got %+v, %v; want %s", got, err, test.endpoint)
		}
	}
}

var badConfigs = map[string]string{
	`{"aadClientSecret": "hunter2`: "not a valid YAML mapping",
	"hunter2":                      "not a valid YAML mapping",
	application:                    `the Secret "azure" needs`,
	application + "aadClientSecret: hunter2\ncloud: AzureStackCloud":                         "cloud must be",
	application + "aadClientSecret: hunter2\nresourceManagerEndpoint: http://arm.test":       "https://",
	"useManagedIdentityExtension: true\nresourceManagerEndpoint: https://arm.test":           "pod's own identity",
	"useFederatedWorkloadIdentityExtension: true\nactiveDirectoryEndpoint: https://aad.test": "pod's own identity",
}

func TestABadConfigIsExplainedAndNotQuoted(t *testing.T) {
	for file, cause := range badConfigs {
		_, err := readConfig(secretOf("azure.json", file), podInChina)
		if message := fmt.Sprint(err); !strings.Contains(message, cause) || strings.Contains(message, "hunter2") {
			t.Errorf("%q: got %s", file, message)
		}
	}
	if _, err := readConfig(nil, os.Getenv); !strings.Contains(fmt.Sprint(err), "azure.workload.identity/use") {
		t.Errorf("no Secret and no workload identity: got %v", err)
	}
}

func FuzzConfig(f *testing.F) {
	for file := range badConfigs {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file string) {
		got, err := readConfig(secretOf("azure.json", file), podInChina)
		if err == nil && got.signIn == byWorkloadIdentity && (got.tokenFile != "token" || !sameURL(got.authority, podInChina("AZURE_AUTHORITY_HOST"))) {
			t.Errorf("the file steered the pod's token: %+v", got)
		}
	})
}
