package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const token = "T0/B0/s3cr3t"

var chat = v1alpha1.Notify{SecretRef: v1alpha1.SecretRef{Name: "chat"}}

func senderTo(address string) Sender {
	return Sender{Dial: loopback.Dial, Secret: func(context.Context, string) (*corev1.Secret, error) {
		return &corev1.Secret{Data: map[string][]byte{"URL": []byte("\ufeff" + address + "\r\n")}}, nil
	}}
}

func TestWhatAReceiverCanDo(t *testing.T) {
	serve := func(start func(http.Handler) *httptest.Server, handler http.HandlerFunc) string {
		server := start(handler)
		t.Cleanup(server.Close)
		return server.URL
	}
	answers := func(status int) string {
		return serve(httptest.NewServer, func(w http.ResponseWriter, r *http.Request) {
			var message Message
			if json.NewDecoder(r.Body).Decode(&message) != nil || message.Text == "" || r.URL.Path != "/"+token || r.Header.Get("Content-Type") != "application/json" {
				t.Errorf("got %+v at %s", message, r.URL)
			}
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, "no hook "+token, status)
		})
	}
	down, err := loopback.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	for want, address := range map[string]string{
		"":                  answers(http.StatusOK),
		"HTTP 404":          answers(http.StatusNotFound),
		"too large":         answers(http.StatusRequestEntityTooLarge),
		"HTTP 307":          answers(http.StatusTemporaryRedirect),
		"asks for a pause":  answers(http.StatusTooManyRequests),
		"not trusted":       serve(httptest.NewTLSServer, func(http.ResponseWriter, *http.Request) {}),
		"cannot be reached": "http://" + down,
		"no http:// or":     "hooks.example.com",
		"does not answer in time": serve(httptest.NewServer, func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			<-r.Context().Done()
		}),
	} {
		ctx, cancel := context.WithTimeout(t.Context(), map[bool]time.Duration{true: 100 * time.Millisecond, false: time.Minute}[want == "does not answer in time"])
		err := senderTo(address+"/"+token).Send(ctx, chat, Compose("pool", []Event{{Kind: Test}}, 0))
		cancel()
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "s3cr3t") || strings.Contains(got, "127.0.0.1") {
			t.Errorf("got %q, want %q and no part of the URL", got, want)
		}
	}
}

func TestWhichChangesAreEvents(t *testing.T) {
	type status = v1alpha1.NodeCleanupStatus
	waiting := status{Phase: v1alpha1.PhaseHeld, WaitingSince: &metav1.MicroTime{}}
	for what, test := range map[string]struct {
		before, after status
		want          Kind
	}{
		"held for a person":  {status{Phase: v1alpha1.PhaseConfirming}, waiting, Held},
		"still held":         {waiting, waiting, ""},
		"held for a time":    {status{}, status{Phase: v1alpha1.PhaseHeld}, ""},
		"draining":           {waiting, status{Phase: v1alpha1.PhaseDraining}, ""},
		"deleted":            {status{}, status{Phase: v1alpha1.PhaseDeleted}, Deleted},
		"deleted before":     {status{Phase: v1alpha1.PhaseDeleted}, status{Phase: v1alpha1.PhaseDeleted}, ""},
		"deleted by another": {status{}, status{Phase: v1alpha1.PhaseDeleted, DeletedByOther: true}, DeletedByOther},
		"failed over":        {status{}, status{Phase: v1alpha1.PhaseFailedOver}, FailedOver},
		"restored":           {status{Phase: v1alpha1.PhaseDeleted}, status{Phase: v1alpha1.PhaseRestored}, Restored},
	} {
		if event, _ := Of(&test.before, &v1alpha1.NodeCleanup{Status: test.after}, time.Time{}); event.Kind != test.want {
			t.Errorf("%s: got %q", what, event.Kind)
		}
	}
}
