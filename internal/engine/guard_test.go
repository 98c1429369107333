package engine_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// IsCurrent is false while the rig fails "watch".
func (r *rig) IsCurrent() bool { return r.fails["watch"] == nil }

func TestADrainStopsAtItsNextStepWhileAWatchIsFailing(t *testing.T) {
	steps := []string{"cordon", "evict", "taint", "delete"}
	for last, next := range map[string]string{"list pods": "cordon", "evict": "taint", "taint": "delete"} {
		t.Run(next, func(t *testing.T) {
			r := newRig(t)
			r.add("dead", nodes.Silent, func(node *nodes.Node) { node.HasVolumes = true })
			r.before = func(request string) {
				if request == last {
					r.fails["watch"] = errors.New("failing")
				}
			}
			r.run(time.Hour)
			if r.count(last) == 0 {
				t.Fatalf("the drain did not get as far as %s: %v", last, r.requests)
			}
			for _, step := range steps[slices.Index(steps, next):] {
				if r.count(step) > 0 {
					t.Errorf("%s was sent while a watch was failing", step)
				}
			}

			r.before = func(string) {}
			delete(r.fails, "watch")
			r.run(time.Hour)
			if r.Node("dead") != nil {
				t.Errorf("the Node was kept after the watch had recovered: %v", r.requests)
			}
		})
	}
}

func TestANodeThatIsReadyAgainIsFreedWhileAWatchIsFailing(t *testing.T) {
	r := newRig(t)
	r.fails["watch"] = errors.New("failing")
	r.add("back", nodes.Ready)
	r.Put(r.Node("back").Marked(nodes.Marks{Cordon: true, OutOfService: true}))
	r.run(time.Minute)
	if marks := r.Node("back").Marks; marks != (nodes.Marks{}) {
		t.Errorf("the Node is marked %+v", marks)
	}
}

func (r *rig) store(key nodes.Key, status v1alpha1.NodeCleanupStatus) {
	record := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: key.Name, NodeUID: key.UID}, Status: status}
	if err := r.CreateRecord(r.t.Context(), record); err != nil {
		r.t.Fatal(err)
	}
}

func TestAnUnreadableRecordKeepsItsNodeUntilThatIsReady(t *testing.T) {
	r := newRig(t)
	kept, back := r.add("kept", nodes.Silent), r.add("back", nodes.Ready)
	r.add("dead", nodes.Silent)
	r.cloud.Machines = append(r.cloud.Machines, infra.Machine{ID: "fake://back", State: infra.StateRunning})
	for _, key := range []nodes.Key{kept, back} {
		r.store(key, v1alpha1.NodeCleanupStatus{Reason: v1alpha1.ReasonUnreadable})
	}
	r.run(time.Hour)
	if r.Node("kept") == nil || r.Record(kept).Status.Reason != v1alpha1.ReasonUnreadable {
		t.Error("the Node of an unreadable record was deleted, or the record was overwritten")
	}
	if r.Record(back) != nil || r.Node("dead") != nil {
		t.Error("a Ready Node's record, or a dead Node, was kept")
	}
}

func TestAnOldRecordWhosePolicyIsGoneStaysAsLongAsAnyPolicyWouldKeepIt(t *testing.T) {
	r := newRig(t)
	r.policy.Spec.KeepRecordsFor = "720h"
	deleted := func(name string, daysAgo int) nodes.Key {
		key := nodes.Key{Name: name, UID: "uid"}
		r.store(key, v1alpha1.NodeCleanupStatus{Phase: v1alpha1.PhaseDeleted, Policy: "renamed", DeletedAt: &metav1.MicroTime{Time: start.AddDate(0, 0, -daysAgo)}})
		return key
	}
	kept, expired := deleted("kept", 20), deleted("expired", 40)
	r.run(time.Minute)
	if r.Record(kept) == nil || r.Record(expired) != nil {
		t.Errorf("the records are %v", r.Records(""))
	}
}
