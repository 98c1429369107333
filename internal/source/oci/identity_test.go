package oci

import (
	"context"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence/match"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

// onInstance makes the double this process's metadata service, auth service and API.
func onInstance(t *testing.T, cloud *ocidouble.Double) {
	t.Setenv("OCI_METADATA_BASE_URL", cloud.URL()+"/opc/v2")
	t.Setenv("OCI_SDK_AUTH_CLIENT_REGION_URL", cloud.URL())
	t.Setenv("OCI_COMPUTE_ENDPOINT", cloud.URL())
}

// inOKEPod starts a control plane for this process's service account, and returns its address and the token.
func inOKEPod(t *testing.T, handler func(token string) http.Handler) (address, token string) {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{"exp": time.Now().Add(time.Hour).Unix()}).SignedString([]byte("cluster"))
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewTLSServer(handler(token))
	t.Cleanup(server.Close)
	for name, content := range map[string][]byte{
		"TOKEN": []byte(token), "CERT": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
	} {
		file := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(file, content, 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("OCI_KUBERNETES_SERVICE_ACCOUNT_"+name+"_PATH", file)
	}
	t.Setenv("OCI_RESOURCE_PRINCIPAL_VERSION", "2.2")
	t.Setenv("OCI_RESOURCE_PRINCIPAL_REGION", ocidouble.Region)
	t.Setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
	return server.Listener.Addr().String(), token
}

// dropSecret connects as the pod. The control plane's fixed port leads to that address.
func dropSecret(t *testing.T, rig *conformance.Rig, controlPlane string) {
	rig.Env = &connect.Env{Now: rig.Clock.Now, Gate: &connect.Gate{}, Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
		if address == "127.0.0.1:"+exchangePort {
			address = controlPlane
		}
		return loopback.Dial(ctx, network, address)
	}}
	source, err := New(v1alpha1.OCISource{}, rig.Env)
	if err == nil {
		rig.Source, err = match.New(source, Traits(), []v1alpha1.MatchKey{v1alpha1.MatchByName}, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestAnInstancePrincipalKeepsItsSessionUntilItEnds(t *testing.T) {
	rig, cloud := start(t)
	onInstance(t, cloud)
	dropSecret(t, rig, "")
	live := launch(rig, 1, doubles.Running, "")
	round := func(verdict string, sessions int) {
		t.Helper()
		expect(t, rig.Look(live), verdict)
		if cloud.Sessions() != sessions {
			t.Errorf("%d sessions were opened, want %d", cloud.Sessions(), sessions)
		}
	}
	round("Running", 1)
	round("Running", 1)
	if token := cloud.Credentials()[1]; rig.Env.Scrub(token) != "[redacted]" {
		t.Error("the session token is not concealed")
	}
	cloud.Rotate()
	round("NotAuthenticated", 1)
	round("Running", 2)
	rig.Clock.Step(ocidouble.SessionLife - time.Minute)
	round("Running", 3)

	live.ProviderID = ""
	round("set compartments", 3)
}

func TestTheControllerManagersFileCanAskForInstancePrincipals(t *testing.T) {
	rig, cloud := start(t)
	onInstance(t, cloud)
	file := "auth:\n  useInstancePrincipals: true\nuseInstancePrincipals: false\ncompartment: " + ocidouble.Compartment
	if err := rig.Connect(map[string][]byte{"cloud-provider.yaml": []byte(file)}, v1alpha1.MatchByName); err != nil {
		t.Fatal(err)
	}
	live := launch(rig, 1, doubles.Running, "")
	live.ProviderID = ""
	expect(t, rig.Look(live), "Running")
}

func TestWithNoMetadataServiceTheMessageAsksForASecret(t *testing.T) {
	rig, cloud := start(t)
	onInstance(t, cloud)
	t.Setenv("OCI_METADATA_BASE_URL", cloud.URL()+"/nothing")
	dropSecret(t, rig, "")
	expect(t, rig.Look(launch(rig, 1, doubles.Terminated, "")), "name a Secret")
}

func TestWorkloadIdentityTradesTheServiceAccountsToken(t *testing.T) {
	rig, cloud := start(t)
	t.Setenv("OCI_COMPUTE_ENDPOINT", cloud.URL())
	for want, controlPlane := range map[string]func(string) http.Handler{
		"Terminated":           cloud.ControlPlane,
		"enhanced OKE cluster": func(string) http.Handler { return cloud.ControlPlane("another account's") },
		"lacks":                func(string) http.Handler { return http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}) },
	} {
		address, _ := inOKEPod(t, controlPlane)
		dropSecret(t, rig, address)
		expect(t, rig.Look(launch(rig, 1, doubles.Terminated, "")), want)
	}
}

// Left to itself, the SDK would try for two minutes, and put the replies in its errors.
func TestAFailedSignInAsTheInstanceCostsOneCallAndQuotesNothing(t *testing.T) {
	for _, variable := range []string{"OCI_METADATA_BASE_URL", "OCI_SDK_AUTH_CLIENT_REGION_URL"} {
		rig, cloud := start(t)
		onInstance(t, cloud)
		var calls atomic.Int32
		broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			calls.Add(1)
			http.Error(w, "hunter2", http.StatusInternalServerError)
		}))
		t.Cleanup(broken.Close)
		t.Setenv(variable, broken.URL)
		dropSecret(t, rig, "")
		got := rig.Look(launch(rig, 1, doubles.Terminated, ""))
		expect(t, got, "HTTP 500")
		if calls.Load() != 1 || strings.Contains(got[0].Message, "hunter2") {
			t.Errorf("%s: got %q after %d calls", variable, got[0].Message, calls.Load())
		}
	}
}
