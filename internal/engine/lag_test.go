package engine_test

import (
	"sync"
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

func withManifest(node *nodes.Node) {
	node.Manifest = []byte(`{"apiVersion":"v1","kind":"Node","metadata":{"name":"` + node.Name + `"}}`)
}

// dropUntold takes a Node out of the cache, and returns the call that tells the engine. The watch does these one after the other.
func (r *rig) dropUntold(name string) (tell func()) {
	node := r.Node(name)
	r.OnChange = nil
	r.Remove(node)
	r.OnChange = r.engine.NodeChanged
	return func() { r.engine.NodeChanged(node, nil) }
}

func TestAPassJustAfterTheCacheDropsANodeKeepsTheRecordOfOurDelete(t *testing.T) {
	r := newRig(t)
	r.watchLags = true
	key := r.add("dead", nodes.Silent, withManifest)
	r.run(2*interval + time.Second)
	if !r.gone["dead"] || r.Record(key).Status.Phase != v1alpha1.PhaseDraining {
		t.Fatalf("want a delete that is not recorded yet, after the requests %v", r.requests)
	}

	tell := r.dropUntold("dead")
	r.engine.Reconcile(t.Context(), key)
	tell()
	r.run(time.Second)
	record := r.Record(key)
	if record == nil {
		t.Fatal("the record is gone, and with it the Lease that would show a wrong delete")
	}
	if status := record.Status; status.Phase != v1alpha1.PhaseDeleted || status.DeletedByOther || status.Undo != v1alpha1.UndoByPolicy {
		t.Errorf("the record is %s and says %q, with the undo %q", status.Phase, status.Message, status.Undo)
	}
}

func TestAnothersDeleteThatIsReportedDuringAPassIsRecorded(t *testing.T) {
	r := newRig(t)
	key := r.add("denied", nodes.Silent, withManifest, func(node *nodes.Node) { node.Since = start })
	r.run(time.Second)
	if r.Record(key) != nil {
		t.Fatal("want a Node that has no record yet")
	}

	tell := sync.OnceFunc(r.dropUntold("denied"))
	r.before = func(request string) {
		if request == "look up the deleted Node" {
			tell()
		}
	}
	r.engine.Reconcile(t.Context(), key)
	r.run(time.Second)
	record := r.Record(key)
	if record == nil || !record.Status.DeletedByOther || record.Status.Undo != v1alpha1.UndoByPolicy {
		t.Errorf("want the record of a delete that can be undone, got %+v", record)
	}
}
