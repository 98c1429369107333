package disaster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestALeaderFrozenPastItsLeaseWritesNothingAndExits(t *testing.T) {
	bed := newPool(t).Bed
	for _, test := range []struct {
		name           string
		successorStays bool
	}{
		{"beside the new leader", true},
		{"after the new leader has given the Lease up", false},
	} {
		t.Run(test.name, func(t *testing.T) {
			pool := bed.NewPool(t)
			pool.Live("witness")
			tap := newWiretap(t, bed, nil)
			frozen := pool.RunAs(t, tap.Config, "--leader-elect")
			awaitLeading(t, frozen)
			testbed.Must(t, syscall.Kill(frozen.PID(), syscall.SIGSTOP))

			successor := pool.Run(t, "--leader-elect")
			awaitLeading(t, successor)
			first := pool.Dead("first")
			pool.Apply(func(s *spec) { s.Limits.DeletionsPerHour = new(int32(1)) })
			first.AwaitDeleted()
			if !test.successorStays {
				testbed.Must(t, successor.Stop())
			}

			overLimit := []*testbed.Member{pool.Dead("a"), pool.Dead("b"), pool.Dead("c")}
			tap.forget()
			testbed.Must(t, syscall.Kill(frozen.PID(), syscall.SIGCONT))
			testbed.Eventually(t, func() error {
				select {
				case <-frozen.Exited():
					return nil
				default:
					return errors.New("the old leader still runs")
				}
			})
			for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
				tap.expect(t, 0, method, "")
			}
			testbed.Contains(t, frozen.Log(), "leader election lost")

			if !test.successorStays {
				successor = pool.Run(t, "--leader-elect")
			}
			for _, member := range overLimit {
				member.AwaitHeld(v1alpha1.HoldRateLimited)
			}
			testbed.Must(t, successor.Stop())
		})
	}
}

func awaitLeading(t *testing.T, operator *controlplane.Process) {
	t.Helper()
	testbed.Eventually(t, func() error {
		if !strings.Contains(operator.Log(), "Watching the Nodes") {
			return fmt.Errorf("the process %d does not lead", operator.PID())
		}
		return nil
	})
}
