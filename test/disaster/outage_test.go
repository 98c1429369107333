package disaster

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/controller"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/loopback"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// The operator runs inside the test here, so that its goroutines can be seen.
func TestWorkResumesAfterAMinuteWithoutTheAPIServerAndNoGoroutineLeaks(t *testing.T) {
	pool := newPool(t)
	dead := pool.Dead("dead")
	budget := dead.Guard("budget", dead.Pod("app"))
	pool.Apply(func(s *spec) { s.Drain.Timeout = "1h" })
	hanging := pool.NewPool(t)
	unanswered := hanging.Dead("unanswered")
	hanging.Fleet.SetFault(doubles.Hang)
	hanging.Apply()

	tap := newWiretap(t, pool.Bed, nil)
	options := controller.Options{Namespace: controlplane.Namespace, Version: "test", Clock: clock.RealClock{}, Dial: loopback.Dial}
	options.Manager.Metrics.BindAddress = "0"
	options.Manager.Controller.SkipNameValidation = new(true)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- controller.Run(ctx, tap.Config, options) }()
	dead.AwaitMarks(nodes.Marks{Cordon: true})

	testbed.Must(t, pool.APIServer().Stop())
	time.Sleep(time.Minute)
	// The API server answers well before it reports healthy, which Start waits for.
	back := time.Now()
	testbed.Must(t, pool.APIServer().Start())

	testbed.Eventually(t, func() error { return pool.Client.Delete(t.Context(), budget) })
	if status := dead.AwaitDeleted(); status.FirstGoneAt.Time.Before(back.Add(-10 * time.Second)) {
		t.Errorf("evidence from %s, before the outage, was used at %s", status.FirstGoneAt, status.DeletedAt)
	}
	tap.expect(t, 1, http.MethodPost, "-app/eviction")
	tap.expect(t, 1, http.MethodDelete, "/nodes/"+dead.Name)
	unanswered.AwaitReason(v1alpha1.ReasonSourceUnknown)
	unanswered.ExpectKept()

	for _, p := range []*testbed.Pool{pool, hanging} {
		testbed.Must(t, p.Client.Delete(t.Context(), p.Policy()))
	}
	awaitNoGoroutineIn(t, "node-cleanup/internal/existence")
	stop()
	testbed.Must(t, <-stopped)
	awaitNoGoroutineIn(t, "node-cleanup/internal/")
}

func awaitNoGoroutineIn(t *testing.T, code string) {
	t.Helper()
	stacks := make([]byte, 16<<20)
	testbed.Eventually(t, func() error {
		for stack := range strings.SplitSeq(string(stacks[:runtime.Stack(stacks, true)]), "\n\n") {
			if strings.Contains(stack, code) {
				return fmt.Errorf("a goroutine is left:\n%s", stack)
			}
		}
		return nil
	})
}
