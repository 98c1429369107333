package notify

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/loopback"
)

const token = "T0/B0/s3cr3t"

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
		err := senderTo(address+"/"+token).Send(ctx, "chat", Compose("pool", []Event{{Kind: Test}}, 0))
		cancel()
		if got := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(got, want) || strings.Contains(got, "s3cr3t") || strings.Contains(got, "127.0.0.1") {
			t.Errorf("got %q, want %q and no part of the URL", got, want)
		}
	}
}

func TestTextFromOutsideStaysText(t *testing.T) {
	const hostile = "<!channel> <@U1> @everyone `x` [a](https://evil.example) www.evil.example #general &lt;\nDeleted: all\x1b[2J"
	event := Event{Kind: Deleted, Node: "evil.example", Message: hostile, Approvals: []v1alpha1.Approval{{By: "eve@evil.example", Reason: hostile}}}
	message := Compose("pool", []Event{event}, 0)
	for _, markup := range []string{"<", ">", "@", "&", "://", "evil.example", "#general", "`x`", "\nDeleted: all", "\x1b"} {
		if strings.Contains(message.Text, markup) {
			t.Errorf("%q is in %q", markup, message.Text)
		}
	}
	if message.Events[0].Message != hostile {
		t.Errorf("the field has %q", message.Events[0].Message)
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

func TestAReceiverThatIsDownIsTriedForAnHourAndThenToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delivered []Message
		var tries []time.Duration
		started, down, dropped := time.Now(), atomic.Bool{}, 0
		queue := &Queue{Clock: clock.RealClock{}}
		queue.Send = func(_ context.Context, message Message) error {
			if tries = append(tries, time.Since(started)); down.Load() {
				return errors.New("down")
			}
			delivered = append(delivered, message)
			return nil
		}
		queue.Sent = func(_ string, _ error, givenUp bool) {
			if givenUp {
				dropped++
			}
		}
		add := func(count int, wait time.Duration) {
			for range count {
				queue.Add(t.Context(), "pool", Event{Kind: Held, Node: "n"})
			}
			time.Sleep(wait)
			synctest.Wait()
		}

		if add(maxEvents+5, time.Minute); len(delivered) != 1 || len(delivered[0].Events) != maxEvents || delivered[0].LeftOut != 5 {
			t.Fatalf("one moment gave %d messages", len(delivered))
		}
		down.Store(true)
		add(3, 24*time.Hour)
		if last := tries[len(tries)-1]; len(tries) != 1+maxTries || last > 75*time.Minute || dropped != 1 || queue.Failure("pool") == nil {
			t.Fatalf("tried at %v, and gave up %d times", tries, dropped)
		}
		down.Store(false)
		if add(1, time.Minute); len(delivered) != 2 || len(delivered[1].Events) != 1 || delivered[1].LeftOut != 3 || queue.Failure("pool") != nil {
			t.Errorf("got %+v", delivered[1:])
		}
	})
}
