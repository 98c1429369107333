package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const onHCloud = "sources: [{hcloud: {$secret}}]"

func TestEveryKindOfBadReplyResetsTheCount(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onHCloud)
	w.ready()
	dead := w.dead()
	for i, check := range []struct {
		fault doubles.Fault
		count int32
	}{
		{doubles.None, 1}, {doubles.None, 2}, {doubles.Unauthorized, 0}, {doubles.Hang, 0},
		{doubles.Unavailable, 0}, {doubles.HTML404, 0}, {doubles.EmptyObject, 0}, {doubles.None, 1},
	} {
		if w.timeout = time.Minute; check.fault == doubles.Hang {
			w.timeout = 100 * time.Millisecond
		}
		w.fleet.SetFault(check.fault)
		if w.run(interval); dead.record.Status.Confirmations != check.count {
			t.Fatalf("after check %d (%q) the count should be %d: %s", i+1, check.fault, check.count, dead)
		}
	}
	w.run(interval)
	w.expectKept(dead, v1alpha1.ReasonMachineAbsent)
	w.run(interval)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestTombstoneThatVanishesKeepsOneUnbrokenCount(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret}}]")
	w.ready()
	dead := w.silent(in(doubles.Terminated))
	w.run(2 * interval)
	w.expectKept(dead, v1alpha1.ReasonMachineTerminated)
	w.fleet.Remove(dead.Number)
	w.run(tick)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestEvidenceOutlastsAShortGapButNotALongOne(t *testing.T) {
	for gap, want := range map[time.Duration]v1alpha1.Phase{4 * time.Minute: v1alpha1.PhaseDeleted, 6 * time.Minute: v1alpha1.PhaseConfirming} {
		w, _ := newWorld(t, hclouddouble.Start, onHCloud)
		w.ready()
		dead := w.dead()
		w.run(2 * interval)
		w.runWithoutOperator(gap)
		if w.run(tick); dead.record.Status.Phase != want {
			t.Errorf("with the last check overdue by %s: %s", gap, dead)
		}
	}
}

func TestNodeWithNoReadyConditionIsTimedFromItsCreation(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, "sources: [{lease: {silentFor: 48h}}]")
	w.ready()
	aged := func(age time.Duration) edit {
		return func(node *corev1.Node, _ *doubles.Machine) {
			node.Status.Conditions, node.CreationTimestamp.Time = nil, w.now.Add(-age)
		}
	}
	old, young := w.dead(aged(72*time.Hour)), w.dead(aged(time.Hour))
	w.run(3 * interval)
	w.expectDeleted(old, v1alpha1.EvidencePresumed)
	w.expectKept(young, v1alpha1.ReasonAwaitingTimeout)
}

func TestStoppedMachinesCostFewCalls(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onHCloud)
	w.ready()
	for range 50 {
		w.silent(in(doubles.Off))
	}
	w.run(time.Hour)
	before := w.fleet.Calls()
	// Three checks an hour and the survey, of a page or two each.
	if w.run(time.Hour); w.fleet.Calls()-before > 15 {
		t.Errorf("made %d calls in the second hour", w.fleet.Calls()-before)
	}
	w.expectKept(w.members[1], v1alpha1.ReasonMachineStopped)
}

func TestOnlyAFullyPoweredOffMachineCountsAsAbsentInASpotPool(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onHCloud+", stoppedMachines: Delete")
	w.ready()
	off, stopping, strange := w.silent(in(doubles.Off)), w.silent(in(doubles.Halted)), w.silent(in(doubles.Strange))
	w.run(3 * interval)
	w.expectDeleted(off, v1alpha1.EvidenceAbsent)
	w.expectKept(stopping, v1alpha1.ReasonMachineStopped)
	w.expectKept(strange, v1alpha1.ReasonMachineExists)
}
