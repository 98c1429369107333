package disaster

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// receiver is a chat tool on loopback. While it hangs, it takes nothing.
type receiver struct {
	hangs  atomic.Bool
	mu     sync.Mutex
	events []string
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	var message notify.Message
	body, _ := io.ReadAll(request.Body)
	if r.hangs.Load() || json.Unmarshal(body, &message) != nil {
		<-request.Context().Done()
		return
	}
	var told []string
	for _, event := range message.Events {
		told = append(told, string(event.Kind))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, strings.Join(told, "+"))
}

func (r *receiver) await(t *testing.T, want string) {
	t.Helper()
	testbed.Eventually(t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if got := strings.Join(r.events, " "); got != want {
			return fmt.Errorf("the messages are %q, want %q", got, want)
		}
		return nil
	})
}

// awaitTold waits until the policy's status says that the receiver has been told of those members' holds.
func awaitTold(t *testing.T, pool *testbed.Pool, members ...*testbed.Member) {
	t.Helper()
	for _, member := range members {
		since := member.AwaitPhase(v1alpha1.PhaseHeld).WaitingSince
		testbed.Eventually(t, func() error {
			status, _ := pool.AwaitCondition(v1alpha1.ConditionNotifying, v1alpha1.ReasonNotifying)
			if until := notify.ToldUntil(status); until.Before(since.Time) {
				return fmt.Errorf("the receiver was told until %s, and %s waits since %s", until, member.Name, since)
			}
			return nil
		})
	}
}

func TestWhatNeedsAPersonArrivesAfterACrashAndASourceThatKeepsFailingIsTold(t *testing.T) {
	pool, chat := newPool(t), &receiver{}
	server := httptest.NewServer(chat)
	t.Cleanup(server.Close)
	pool.SetSecret("chat", map[string][]byte{"url": []byte(server.URL)})
	held := pool.Dead("held")
	pool.Apply(func(s *spec) {
		s.Mode, s.Notify = v1alpha1.ModeManual, &v1alpha1.Notify{SecretRef: v1alpha1.SecretRef{Name: "chat"}}
	})
	chat.hangs.Store(true)
	operator := pool.Run(t)
	held.AwaitHeld(v1alpha1.HoldAwaitingApproval)
	operator.Kill()

	chat.hangs.Store(false)
	pool.Run(t)
	chat.await(t, "Held")

	pool.Fleet.SetFault(doubles.ServerError)
	chat.await(t, "Held SourceFailing")
	testbed.Contains(t, command(t, pool.Bed, "status"), "Policies", "hcloud")
	pool.Fleet.SetFault(doubles.None)
	pool.AwaitCondition(v1alpha1.ConditionSourcesAnswering, v1alpha1.ReasonSourcesAnswering)
}

func TestEachThingIsNotifiedOnceAndASlowReceiverDelaysNoCleanup(t *testing.T) {
	const credential = "s3cr3t-hook"
	pool, chat := newPool(t), &receiver{}
	server := httptest.NewServer(chat)
	t.Cleanup(server.Close)
	pool.SetSecret("chat", map[string][]byte{"url": []byte(server.URL + "/" + credential)})
	first, second := pool.Dead("first"), pool.Dead("second")
	pool.Apply(slowWindow, func(s *spec) {
		s.Mode, s.Notify = v1alpha1.ModeManual, &v1alpha1.Notify{SecretRef: v1alpha1.SecretRef{Name: "chat"}}
	})
	operator := pool.Run(t)
	chat.await(t, "Held+Held")
	awaitTold(t, pool, first, second)
	testbed.Must(t, operator.Stop())
	operator = pool.Run(t)

	chat.hangs.Store(true)
	first.Approve(v1alpha1.HoldAwaitingApproval)
	first.AwaitDeleted()
	status, failing := pool.AwaitCondition(v1alpha1.ConditionNotifying, v1alpha1.ReasonNotifyFailed)
	testbed.Contains(t, failing.Message, `the Secret "chat" does not answer in time`)
	chat.hangs.Store(false)
	chat.await(t, "Held+Held Deleted")
	pool.AwaitCondition(v1alpha1.ConditionNotifying, v1alpha1.ReasonNotifying)

	testbed.Must(t, pool.Client.Delete(t.Context(), second.Node))
	chat.await(t, "Held+Held Deleted DeletedByOther")
	output, _ := exec.CommandContext(t.Context(), pool.Binary, "check", "--test-notify", "--kubeconfig", pool.Kubeconfig).CombinedOutput()
	testbed.Contains(t, string(output), "took a test message")

	pool.SetSecret(pool.Name, pool.HCloud.OtherProjectSecret())
	chat.await(t, "Held+Held Deleted DeletedByOther Test SourceBlind")
	if all := operator.Log() + fmt.Sprint(status) + string(output); strings.Contains(all, credential) || strings.Contains(all, server.Listener.Addr().String()) {
		t.Errorf("the URL shows in: %s", all)
	}
}
