package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var errUnreadable = errors.New("the stored object cannot be decrypted")

func TestAReadThatKeepsFailingIsReportedUntilItWorks(t *testing.T) {
	for name, test := range map[string]struct {
		request string
		takes   time.Duration
	}{
		"pods and volumes":          {request: "list pods"},
		"pods, after a long wait":   {request: "list pods", takes: time.Minute},
		"the Lease":                 {request: "read Lease"},
		"the Node":                  {request: "read Node"},
		"the operator's own rights": {request: "check rights"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			key := r.add("dead", nodes.Silent)
			r.fails[test.request] = errUnreadable
			r.before = func(request string) {
				if request == test.request && r.fails[request] != nil {
					r.lag += test.takes
				}
			}
			r.run(2*interval + time.Minute)
			for range 20 {
				status := r.Record(key).Status
				failure := status.WriteFailure
				if failure == nil || failure.Write != v1alpha1.WriteRead || status.Reason != v1alpha1.ReasonReadFailed || !strings.Contains(status.Message, errUnreadable.Error()) {
					t.Fatalf("the record says %+v: %s", failure, status.Message)
				}
				r.run(77 * time.Second)
			}
			if want := []string{"Warning ReadFailed: " + errUnreadable.Error()}; !slices.Equal(r.events, want) {
				t.Errorf("got the events %q, want %q", r.events, want)
			}
			health, _ := r.engine.Health("all")
			if ready := health.Conditions(nil)[0]; ready.Status != "False" || !strings.Contains(ready.Message, errUnreadable.Error()) {
				t.Errorf("the policy says %+v", ready)
			}

			clear(r.fails)
			r.run(time.Hour)
			if r.Node("dead") != nil || r.Record(key).Status.WriteFailure != nil || len(r.engine.WriteFailures()) > 0 {
				t.Errorf("once the read works, the record says %+v, and the engine %v", r.Record(key).Status, r.engine.WriteFailures())
			}
		})
	}
}

func TestAFailedReadIsClearedOnANodeThatStaysHeld(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.Mode = v1alpha1.ModeManual
	key := r.add("dead", nodes.Silent)
	r.run(3 * interval)
	r.fails["check rights"] = errUnreadable
	r.run(10 * time.Minute)
	status := r.Record(key).Status
	if status.WriteFailure == nil || status.Reason != v1alpha1.Reason(v1alpha1.HoldAwaitingApproval) {
		t.Fatalf("the record says %+v: %s", status.WriteFailure, status.Message)
	}
	clear(r.fails)
	r.run(time.Minute)
	status = r.Record(key).Status
	if status.Phase != v1alpha1.PhaseHeld || status.WriteFailure != nil || len(r.engine.WriteFailures()) > 0 {
		t.Errorf("the record says %+v: %s", status.WriteFailure, status.Message)
	}
}

func TestOneFailedReadIsRetriedAndNotReported(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent)
	r.before = func(request string) {
		clear(r.fails)
		if request == "list pods" && r.count(request) == 0 {
			r.fails[request] = errUnreadable
		}
	}
	r.run(2*interval + time.Second)
	if r.Node("dead") != nil || len(r.events) > 0 {
		t.Errorf("got the events %q after %v", r.events, r.requests)
	}
}
