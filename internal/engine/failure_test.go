package engine_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

var (
	nodeResource = schema.GroupResource{Resource: "nodes"}
	errDenied    = apierrors.NewForbidden(nodeResource, "dead", errors.New("the change freeze denies it"))
)

func TestAWriteThatKeepsFailingIsReportedAndBacksOff(t *testing.T) {
	for _, test := range []struct {
		request string
		err     error
		write   v1alpha1.Write
		// most bounds the attempts in an hour.
		most int
	}{
		{"cordon", errDenied, v1alpha1.WriteMarks, 15},
		{"taint", errDenied, v1alpha1.WriteMarks, 15},
		{"evict", errors.New("connection reset"), v1alpha1.WriteEviction, 15},
		{"delete", errDenied, v1alpha1.WriteDelete, 15},
		{"delete", apierrors.NewConflict(nodeResource, "dead", errors.New("it has changed")), v1alpha1.WriteDelete, 15},
		{"cordon", apierrors.NewNotFound(nodeResource, "dead"), v1alpha1.WriteMarks, 15},
		{"record Draining", errDenied, v1alpha1.WriteRecord, 250},
	} {
		t.Run(test.request+": "+test.err.Error(), func(t *testing.T) {
			r := newRig(t)
			r.policy.Spec.Drain.Timeout = "3h"
			key := r.add("dead", nodes.Silent, hasVolumes)
			r.fails[test.request] = test.err
			r.run(time.Hour)
			status := r.Record(key).Status
			if failure := status.WriteFailure; r.Node("dead") == nil || failure == nil || failure.Write != test.write || failure.Message != test.err.Error() {
				t.Fatalf("the record says %+v: %s", failure, status.Message)
			}
			if attempts := r.count(test.request); attempts < 2 || attempts > test.most {
				t.Errorf("it was tried %d times in an hour", attempts)
			}
			if test.write != v1alpha1.WriteRecord && (status.Reason != v1alpha1.ReasonWriteFailed || r.count("unmark") > 0 || r.count("record Watching") > 1) {
				t.Errorf("the drain did not stay where it was: %s, after %v", status.Message, r.requests)
			}
			if want := []string{"Warning WriteFailed: " + test.err.Error()}; !slices.Equal(r.events, want) {
				t.Errorf("got the events %q, want %q", r.events, want)
			}
			health, _ := r.engine.Health("all")
			if ready := health.Conditions(nil)[0]; ready.Reason != string(v1alpha1.ReasonWriteFailed) || !strings.Contains(ready.Message, test.err.Error()) {
				t.Errorf("the policy says %+v", ready)
			}

			clear(r.fails)
			if r.run(time.Hour); r.Node("dead") != nil || r.Record(key).Status.WriteFailure != nil || len(r.engine.WriteFailures()) > 0 {
				t.Errorf("once the write is let through, the record says %+v, and the engine %v", r.Record(key).Status, r.engine.WriteFailures())
			}
		})
	}
}

func TestOneConflictIsRetriedAndNotReported(t *testing.T) {
	r := newRig(t)
	r.add("dead", nodes.Silent)
	r.before = func(request string) {
		if clear(r.fails); request == "delete" && r.count("delete") == 0 {
			r.fails["delete"] = apierrors.NewConflict(nodeResource, "dead", errors.New("it has changed"))
		}
	}
	if r.run(2*interval + time.Second); r.Node("dead") != nil || len(r.events) > 0 {
		t.Errorf("got the events %q after %v", r.events, r.requests)
	}
}

func TestADeleteThatIsDeniedLeavesTheRateLimitToOthers(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.Limits.DeletionsPerHour = new(int32(1))
	r.add("denied", nodes.Silent)
	r.fails["delete"] = errDenied
	r.run(20 * time.Minute)
	other := r.add("other", nodes.Silent)
	if r.run(3 * interval); r.Record(other).Status.Phase != v1alpha1.PhaseDraining {
		t.Fatalf("the other Node's record says: %s", r.Record(other).Status.Message)
	}
	clear(r.fails)
	if r.run(50 * time.Minute); len(r.Nodes()) != 2 {
		t.Errorf("under a limit of one an hour, %d Nodes were deleted", 3-len(r.Nodes()))
	}
}

func TestAnUncordonThatIsDeniedIsReportedUntilItSucceeds(t *testing.T) {
	r := newRig(t)
	key := r.add("back", nodes.Silent, hasVolumes)
	r.run(2*interval + time.Minute)
	r.renewing["back"], r.fails["unmark"] = true, errDenied
	if r.run(time.Minute); r.Record(key).Status.WriteFailure == nil {
		t.Fatalf("the record says: %s", r.Record(key).Status.Message)
	}
	clear(r.fails)
	if r.run(time.Minute); r.Node("back").Marks.Cordon || r.Record(key).Status.WriteFailure != nil || len(r.engine.WriteFailures()) > 0 {
		t.Errorf("the record says %+v", r.Record(key).Status)
	}
}

func TestAMemoryThatCannotBeSavedIsReported(t *testing.T) {
	r := newRig(t)
	r.add("missed", nodes.Ready)
	r.renewing["missed"], r.fails["save memory"] = true, errDenied
	r.run(time.Minute)
	if health, _ := r.engine.Health("all"); len(health.WriteFailures) != 1 || health.WriteFailures[0].Write != v1alpha1.WriteMemory || r.count("save memory") > 12 {
		t.Errorf("got %+v after %d attempts", health.WriteFailures, r.count("save memory"))
	}
}

func TestNoDrainBeginsOnEvidenceThatExpiredWhileTheRecordWasDenied(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.GraceWindow = "4s"
	r.add("dead", nodes.Silent)
	r.fails["record Draining"] = errDenied
	r.run(12 * time.Second)
	clear(r.fails)
	r.run(time.Minute)
	if r.Node("dead") != nil || r.count("unmark") > 0 {
		t.Errorf("got %v", r.requests)
	}
}
