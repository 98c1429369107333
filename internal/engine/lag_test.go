package engine_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func TestADeleteThatTheWatchHasYetToShowIsNotUndoneByPolicy(t *testing.T) {
	r := newRig(t)
	key := r.add("drained", nodes.Silent)
	r.run(time.Minute)
	// A person may have cordoned the Node first, which the cache would not show either.
	r.gone["drained"] = true
	r.run(interval)
	if status := r.Record(key).Status; !status.DeletedByOther || status.Undo != v1alpha1.UndoOnCommand {
		t.Errorf("the record says %q, with the undo %q", status.Message, status.Undo)
	}
}

func TestOurOwnDeleteStaysOursIfThePolicyChangesBeforeTheWatchShowsIt(t *testing.T) {
	r := newRig(t)
	r.watchLags = true
	key := r.add("dead", nodes.Silent)
	r.run(2*interval + time.Second)
	if !r.gone["dead"] || r.Record(key).Status.Phase != v1alpha1.PhaseDraining {
		t.Fatalf("want a delete that is not recorded yet, after the requests %v", r.requests)
	}

	r.policy.Generation++
	r.policy.Spec.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{}}}
	r.engine.SetPolicies(t.Context(), policy.NewSet(policy.Resolve(&r.policy, false)))
	r.run(time.Second)
	if status := r.Record(key).Status; status.Phase != v1alpha1.PhaseDeleted || status.DeletedByOther || status.Undo != v1alpha1.UndoByPolicy {
		t.Errorf("the record is %s and says %q, with the undo %q", status.Phase, status.Message, status.Undo)
	}
}
