package gce

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2/google"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/test/conformance"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
)

// withoutSecret returns a rig whose source has no Secret, with one VM. The double is its metadata server too.
func withoutSecret(t *testing.T, spec v1alpha1.GCESource) (*conformance.Rig, *gcedouble.Double) {
	project := target(spec)
	project.New = func(env *connect.Env) (infra.Provider, error) {
		endpoint := env.Secret.Value("endpoint")
		t.Setenv("GCE_METADATA_HOST", strings.TrimPrefix(endpoint, "http://"))
		env.Secret = nil
		return newProvider(spec, env, endpoint)
	}
	rig := conformance.NewRig(t, project, v1alpha1.MatchByName)
	pool(rig, "", 1, 1)
	if calls := rig.Fleet.Calls(); calls != 0 {
		t.Errorf("building the source made %d calls", calls)
	}
	return rig, rig.Double.(*gcedouble.Double)
}

func write(t *testing.T, path, content string) {
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWorkloadIdentityGivesTheTokenAndTheProject(t *testing.T) {
	rig, double := withoutSecret(t, v1alpha1.GCESource{})
	got := rig.Look(k3s(rig, "vm-1"), k3s(rig, "vm-2"))
	expectRunning(t, "running", got[0])
	conformance.Expect(t, "deleted", got[1], v1alpha1.VerdictGone, v1alpha1.EvidencePresumed)

	double.Rotate()
	expectUnknown(t, rig.Look(k3s(rig, "vm-1"))[0], "401")
	expectRunning(t, "with a new token", rig.Look(k3s(rig, "vm-1"))[0])
}

func TestFederationExchangesThePodsToken(t *testing.T) {
	config, token := filepath.Join(t.TempDir(), "config.json"), filepath.Join(t.TempDir(), "token")
	t.Setenv(credentialsVariable, config)
	rig, double := withoutSecret(t, v1alpha1.GCESource{Project: gcedouble.Project})
	expectUnknown(t, rig.Look(k3s(rig, "vm-1"))[0], "reading "+credentialsVariable)

	write(t, config, fmt.Sprintf(`{"type":"external_account","audience":"//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k",
		"subject_token_type":"urn:ietf:params:oauth:token-type:jwt","token_url":%q,"credential_source":{"file":%q}}`, double.URL()+"/token", token))
	write(t, token, "stale-"+gcedouble.PodToken)
	const want = "signing in to Google Cloud: the token service answered 400 invalid_grant; check that the credential is not revoked, and the clock"
	if got := rig.Look(k3s(rig, "vm-1"))[0].Message; got != want {
		t.Errorf("got %q", got)
	}
	write(t, token, gcedouble.PodToken+"\n")
	expectRunning(t, "with a good token", rig.Look(k3s(rig, "vm-1"))[0])
}

func TestTokenIsReusedAndRenewedBeforeItEnds(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	node := pool(rig, "", 1, 1)[0]
	for _, want := range []int{2, 3, 5} {
		expectRunning(t, "running", rig.Look(node)[0])
		if calls := rig.Fleet.Calls(); calls != want {
			t.Errorf("made %d calls, want %d", calls, want)
		}
		rig.Clock.Step(29 * time.Minute)
	}
}

func TestKeyIsReadUnderItsUsualNames(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	saved := rig.Double.Secret()
	key := strings.Replace(string(saved["credentials.json"]), `"client_email"`, `"comment": "ours", "Client_Email"`, 1)
	for _, name := range []string{"key.json", "service-account.json", "serviceAccount.json", "cloud-sa.json", "credentials"} {
		if err := rig.Connect(map[string][]byte{name: []byte(key), "endpoint": saved["endpoint"]}); err != nil {
			t.Fatal(err)
		}
		expectRunning(t, name, rig.Look(pool(rig, "", 1, 1)...)[0])
	}
}

const keyStart = `{"type":"service_account","client_email":"a@example.com","private_key":`

var badKeys = map[string]string{
	"hunter2":               "not a Google JSON key file",
	`{"private_key":"x"}`:   "not a Google JSON key file",
	keyStart + `"hunter2"}`: "private_key in PEM form",
	keyStart + `"-----BEGIN X-----\n-----END X-----\n","token_uri":"hunter2"}`:          "token_uri",
	`{"type":"external_account","credential_source":{"file":"hunter2"}}`:                "type service_account",
	`{"type":"external_account","credential_source":{"executable":{"command":"true"}}}`: "type service_account",
	`{"type":"impersonated_service_account","source_credentials":{}}`:                   "type service_account",
}

func TestBadKeyIsRefusedWithoutQuotingIt(t *testing.T) {
	rig := conformance.NewRig(t, target(v1alpha1.GCESource{}))
	for key, want := range badKeys {
		if err := rig.Connect(map[string][]byte{"key.json": []byte(key)}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", key, err, want)
		}
	}
}

func FuzzServiceAccountKey(f *testing.F) {
	f.Add(keyStart + `"-----BEGIN X-----\n-----END X-----\n"}`)
	for key := range badKeys {
		f.Add(key)
	}
	f.Fuzz(func(t *testing.T, key string) {
		file, err := parseServiceAccountKey([]byte(key))
		if err != nil {
			return
		}
		// What we checked must be what the library goes on to use.
		config, err := google.JWTConfigFromJSON(file.raw)
		if file.Type != google.ServiceAccount || err == nil && config.TokenURL != file.TokenURI && config.TokenURL != google.JWTTokenURL {
			t.Errorf("accepted %+v", file)
		}
	})
}
