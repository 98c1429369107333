package lifecycle_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestAChangeResetsTheCountAndVoidsApprovals(t *testing.T) {
	const notAsked, replaced = "Watching 0/3 NotAskedYet", "Watching 0/3 MachineReplaced"
	for name, test := range map[string]struct {
		change          change
		record, message string
	}{
		"Running":          {says(running), "Watching 0/3 MachineRunning", ""},
		"Unknown":          {says(unknown), "Watching 0/3 SourceUnknown", ""},
		"Stopped":          {says(stopped), "Watching 0/3 MachineStopped", ""},
		"NotMine":          {says(notMine), "Watching 0/3 NoSource", ""},
		"a renewed Lease":  {renewLease, "Watching 0/3 LeaseRenewing", "overrules every source"},
		"Ready condition":  {all(sourceHangs, func(f *fixture) { setReady(f.node, corev1.ConditionFalse, at(minute)) }), notAsked, "Ready condition changed"},
		"bootID":           {all(sourceHangs, func(f *fixture) { f.node.Status.NodeInfo.BootID = "boot-2" }), "Watching 0/3 NotAskedYet", "has booted again"},
		"systemUUID":       {all(sourceHangs, func(f *fixture) { f.node.Status.NodeInfo.SystemUUID = "uuid-2" }), replaced, "Another machine"},
		"providerID":       {all(sourceHangs, annotate(v1alpha1.AnnotationProviderID, "cloud://new")), notAsked, "providerID changed"},
		"sources":          {all(sourceHangs, func(f *fixture) { f.policy.Spec.Sources = make([]v1alpha1.Source, 1) }), notAsked, "sources changed"},
		"another policy":   {all(sourceHangs, func(f *fixture) { f.policy.Name = "other" }), notAsked, "Another policy"},
		"notReadyFor":      {func(f *fixture) { f.policy.Spec.NotReadyFor = "1h" }, notAsked, "notReadyFor was raised"},
		"an overdue check": {all(sourceHangs, downUntil(20*minute)), notAsked, "the evidence has expired"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, manual, after(11*minute, approve(v1alpha1.HoldAwaitingApproval), test.change))
			f.reconcile()
			f.wantRecord(test.record)
			f.wantMessage(test.message)
			f.wantHolds()
			f.wantWrites()
			wantList(f, "the approvals", f.record.Spec.ApprovedHolds, nil)
		})
	}
}

func TestTheCountStartsOver(t *testing.T) {
	run(t, map[string]story{
		"after one Unknown": {
			given: all(after(9*minute, says(unknown)), after(11*minute, says(absent))),
			until: hour, record: deletedAbsent, writes: deletedAt(17*minute + 30*second),
		},
		"not after a check that is late by the grace window": {
			given: after(8*minute, downUntil(15*minute)), until: hour, record: deletedAbsent, writes: deletedAt(15 * minute),
		},
		"after a check that is later than that": {
			given: after(8*minute, downUntil(15*minute+second)), until: hour, record: deletedAbsent, writes: deletedAt(20*minute + second),
		},
		"not while an answer is awaited": {
			given: all(after(8*minute, sourceHangs), after(hour)), until: hour, record: "Confirming 2/3 MachineAbsent",
		},
		"when that answer comes too late": {
			given: all(after(8*minute, sourceHangs), after(hour, sourceAnswers)), until: 2 * hour, record: deletedAbsent, writes: deletedAt(65 * minute),
		},
		"without an answer that was asked for before a reboot": {
			given: all(sourceHangs, after(6*minute, sourceAnswers, func(f *fixture) { f.node.Status.NodeInfo.BootID = "boot-2" })),
			until: 6 * minute, record: "Confirming 1/3 MachineAbsent", also: askedAt(5*minute, 6*minute),
		},
		"when a systemUUID first shows": {
			given: all(
				func(f *fixture) { f.node.Status.NodeInfo.SystemUUID = "" },
				after(8*minute, sourceHangs, func(f *fixture) { f.node.Status.NodeInfo.SystemUUID = "uuid-2" })),
			until: 8 * minute, record: "Watching 0/3 NotAskedYet", message: "systemUUID changed",
		},
		"not before a whole notReadyFor, if the Ready condition changed": {
			given: after(8*minute, reportUnready), until: 13*minute - second, record: "Watching 0/3 NotAskedYet", also: askedAt(5*minute, 450*second),
		},
		"when a blind source sees again": {
			given: all(says(blind), after(11*minute, says(absent))), until: hour, record: deletedAbsent, writes: deletedAt(17*minute + 30*second),
		},
		"when a witness turns up": {
			given: all(says(unwitnessed), after(11*minute, says(absent))), until: hour, record: deletedAbsent, writes: deletedAt(17*minute + 30*second),
		},
		"not when a witness turns up whose lack was approved": {
			given: all(says(unwitnessed), after(11*minute, approve(v1alpha1.HoldUnwitnessed), says(absent))),
			until: hour, record: deletedAbsent, writes: deletedAt(11 * minute),
		},
	})
}

func TestAbsenceThatIsBeingTimedMustBeObserved(t *testing.T) {
	missing := timing
	missing.MissingSince = new(metav1.NewMicroTime(at(5 * minute)))
	for name, test := range map[string]struct {
		gap  change
		kept bool
	}{
		"a short gap": {downUntil(10 * minute), true},
		"a long gap":  {downUntil(hour), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, says(missing), after(6*minute, sourceHangs, test.gap))
			f.reconcile()
			if kept := f.question.Prior[0].MissingSince != nil; kept != test.kept {
				t.Errorf("the source goes on from its first miss: %t, want %t", kept, test.kept)
			}
		})
	}
}
