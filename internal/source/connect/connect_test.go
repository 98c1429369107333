package connect

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/test/loopback"
)

func TestSecretIsReadAsPeopleSaveIt(t *testing.T) {
	secret := &Secret{Name: "cloud", Data: map[string][]byte{"ROBOT_USER": []byte("\ufeff me \r\n"), "token": []byte("exact"), "TOKEN": []byte("other"), "empty": []byte("\n")}}
	if user, token := secret.Value("robot-user"), secret.Value("token"); user != "me" || token != "exact" {
		t.Errorf("got %q and %q", user, token)
	}
	if _, err := secret.Require("empty", "password"); err == nil || !strings.Contains(err.Error(), "empty or password") || strings.Contains(err.Error(), "exact") {
		t.Errorf("got %v, want the keys expected and no value", err)
	}
}

func TestEndpointErrorsLeaveTheValueOut(t *testing.T) {
	for _, endpoint := range []string{"hunter2", "ftp://hunter2", "https://me:hunter2@example.com", "https://example.com?token=hunter2"} {
		if _, err := ParseEndpoint(endpoint); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", endpoint, err)
		}
	}
}

func TestRationLeavesTheRestOfTheQuota(t *testing.T) {
	now, gate := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), &Gate{}
	gate.Ration(60)
	passed := 0
	for gate.Pass(now, false) == nil {
		passed++
	}
	if passed != 60 || gate.Pass(now.Add(61*time.Second), false) != nil {
		t.Errorf("%d calls passed at once, and one more should a minute later", passed)
	}
}

func TestSpareCallsLeaveHalfOfTheRationToSuspects(t *testing.T) {
	now, gate := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), &Gate{}
	gate.Ration(60)
	passed := map[bool]int{}
	for _, spare := range []bool{true, false} {
		for gate.Pass(now, spare) == nil {
			passed[spare]++
		}
	}
	if passed[true] != 31 || passed[false] != 29 {
		t.Errorf("got %v", passed)
	}
}

func TestClientFollowsNoRedirectAndCapsAPause(t *testing.T) {
	calls := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls++; r.URL.Path == "/moved" {
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
			return
		}
		w.Header().Set("Retry-After", "86400")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer server.Close()
	now := time.Now()
	client, err := (&Env{Now: func() time.Time { return now }, Dial: loopback.Dial, Gate: &Gate{}}).HTTPClient(HTTPOptions{})
	if err != nil {
		t.Fatal(err)
	}
	get := func(path string, wantErr error, wantCalls int) {
		t.Helper()
		reply, err := client.Get(server.URL + path)
		if err == nil {
			_ = reply.Body.Close()
		}
		if !errors.Is(err, wantErr) || calls != wantCalls {
			t.Errorf("%s: got %v after %d calls", path, err, calls)
		}
	}
	get("/moved", nil, 1)
	get("/busy", ErrThrottled, 2)
	get("/moved", ErrThrottled, 2)
	now = now.Add(maxPause)
	get("/moved", nil, 3)
}

func TestMetadataServicesAreNeverSentThroughAProxy(t *testing.T) {
	for host, want := range map[string]bool{
		"169.254.169.254": true, "169.254.170.23": true, "fd00:ec2::23": true, "metadata.google.internal": true, "metadata.google.internal.": true, "api.example.com": false, "192.0.2.1": false,
	} {
		if got := isMetadataHost(host); got != want {
			t.Errorf("%s: got %t", host, got)
		}
	}
}

func TestMain(m *testing.M) {
	loopback.Isolate()
	os.Exit(m.Run())
}

func TestOnlyAnOrdinaryCallGoesThroughAProxy(t *testing.T) {
	for flavor, proxied := range map[string]bool{"": true, "Google": false} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "http://emulator.test/", http.NoBody)
		request.Header.Set("Metadata-Flavor", flavor)
		if proxy, _ := proxyFor(request); (proxy != nil) != proxied {
			t.Errorf("%q: got %v", flavor, proxy)
		}
	}
	client, err := (&Env{}).HTTPClient(HTTPOptions{InCluster: true})
	if err != nil || client.Transport.(*transport).base.(*http.Transport).Proxy != nil {
		t.Errorf("a service of the cluster would be reached through a proxy: %v", err)
	}
}
