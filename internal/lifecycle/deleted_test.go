package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func machineReturns(f *fixture) {
	f.machineReturned, f.verdicts = true, []v1alpha1.SourceVerdict{running}
}
func restoreByItself(f *fixture) { f.policy.Spec.Restore = v1alpha1.RestoreAutomatic }
func removeFinalizer(f *fixture) { f.node.Finalizers = nil; deleteNode(f) }

func TestWhoDeletedTheNode(t *testing.T) {
	byOther := func(want bool) func(*fixture) {
		return func(f *fixture) {
			if status := f.status(); status.DeletedByOther != want || status.DeletedAt == nil || status.Policy != "pool" || len(status.Holds) > 0 {
				f.Errorf("want a deletion under the policy, with no holds and deletedByOther %t: %+v", want, status)
			}
		}
	}
	run(t, map[string]story{
		"the operator": {until: hour, record: deletedAbsent, message: "deleted after 3 verdicts in a row", writes: deletedAt(10 * minute), also: byOther(false)},
		"someone else, while it was held": {
			given: all(manual, after(11*minute, deleteNode)), until: hour, record: "Deleted 3/3 NodeRemoved", message: "Someone else", also: byOther(true),
		},
		"someone else, before it had a record": {given: after(minute, deleteNode), until: hour, record: "Deleted NodeRemoved", also: byOther(true)},
		"while it was Ready": {
			given: after(6*minute, restoreByItself, becomeReady, machineReturns, deleteNode), until: hour, record: "Deleted NodeRemoved",
			message: "while it was Ready. If that was a mistake, run: kubectl node-cleanup restore worker", also: askedAt(5 * minute),
		},
		"without a policy":                   {given: after(minute, noPolicy, deleteNode), until: hour, record: "Deleted NodeRemoved"},
		"if it cannot be looked for":         {given: after(minute, deleteNode, func(f *fixture) { f.unfindable = true }), until: hour, record: "Deleted NodeRemoved"},
		"cordoned first, but opted out":      {given: after(minute, optOut, cordonByHand, deleteNode), until: hour, record: "Deleted NodeRemoved"},
		"no record if it was cordoned first": {given: after(minute, cordonByHand, deleteNode), until: hour},
		"no record of a scale-down":          {given: after(minute, func(f *fixture) { taintForScaleDown(f.node) }, deleteNode), until: hour},
	})
}

func TestAFinalizerIsReportedAndLeftAlone(t *testing.T) {
	const pending = "Deleted 3/3 FinalizerPending"
	run(t, map[string]story{
		"deleted once": {given: all(finalizer, after(30*minute)), until: hour, record: pending, message: "example.com/hold", writes: deletedAt(10 * minute)},
		"released":     {given: all(finalizer, after(30*minute, removeFinalizer)), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"Ready again":  {given: all(finalizer, after(30*minute, becomeReady)), until: hour, record: pending, writes: append(deletedAt(10*minute), "30m0s uncordon")},
		"deleted by someone else": {
			given: all(finalizer, after(6*minute, deleteNode)), until: hour, record: "Watching 0/3 FinalizerPending", message: "Someone else has deleted",
		},
	})
}

func TestOnlyTheAPIServerSaysWhetherANodeExists(t *testing.T) {
	reappear := func(f *fixture) { f.node, f.departed = f.departed, nil }
	run(t, map[string]story{
		"the cache lacks a Node that exists": {
			given: after(6*minute, deleteNode, justBefore("read Node and Lease", reappear)), until: 6 * minute, record: "Confirming 1/3 MachineAbsent",
		},
		"the cache still has a deleted Node": {
			given: after(11*minute, reappear, justBefore("read Node and Lease", deleteNode)), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"an etcd restore brings the Node back": {
			given: after(11*minute, reappear, sourceHangs), until: 11 * minute, record: "Watching 0/3 NotAskedYet",
			message: "although it was recorded as deleted", writes: append(deletedAt(10*minute), "11m0s uncordon"),
		},
	})
}

func TestAMachineThatRunsAfterTheDeleteIsReportedOrRestored(t *testing.T) {
	const returned, restored = "Deleted 3/3 MachineReturned", "Restored 3/3 Restored"
	deleted, returns := deletedAt(10*minute), after(11*minute, machineReturns)
	register := func(f *fixture) { f.namesake = newNode("worker", corev1.ConditionTrue, f.elapsed()) }
	restoredAt := func(elapsed time.Duration) change {
		return func(f *fixture) {
			f.node.Annotations[v1alpha1.AnnotationRestoredFrom], f.node.CreationTimestamp.Time, f.deleter = "an earlier record", at(elapsed), "the other controller"
		}
	}
	lostAgain := func(v v1alpha1.SourceVerdict) change {
		return after(20*minute, says(v), func(f *fixture) { f.machineReturned = false })
	}
	run(t, map[string]story{
		"reported":            {given: returns, until: hour, record: returned, message: "kubectl node-cleanup restore worker", writes: deleted},
		"restored by hand":    {given: all(returns, after(20*minute, restoreNode)), until: hour, record: restored, writes: deleted},
		"restore: Automatic":  {given: all(restoreByItself, returns), until: hour, record: restored, writes: append(deleted, "12m30s restore")},
		"not while it's gone": {given: restoreByItself, until: hour, record: deletedAbsent, writes: deleted},
		"not while paused":    {given: all(restoreByItself, returns, pause), until: hour, record: returned, writes: deleted},
		"not on an old answer": {
			given: all(restoreByItself, returns, sourceHangs, after(14*minute, sourceAnswers, func(f *fixture) { f.answerAge = minute })),
			until: 14 * minute, record: returned, writes: deleted,
		},
		"refused": {
			given: all(restoreByItself, returns, func(f *fixture) { f.restoreRefusal = "its podCIDR is taken" }),
			until: hour, record: returned, message: "It was not restored: its podCIDR is taken", writes: deleted,
		},
		"it registers by itself":      {given: all(returns, after(20*minute, register)), until: hour, record: "Deleted 3/3 Rejoined", writes: deleted},
		"a new Node takes the name":   {given: all(restoreByItself, returns, register), until: hour, record: deletedAbsent, writes: deleted},
		"it goes again":               {given: all(returns, lostAgain(absent)), until: hour, record: deletedAbsent, writes: deleted},
		"the source fails afterwards": {given: all(returns, lostAgain(unknown)), until: hour, record: returned, writes: deleted},
		"deleted by someone else": {
			given: after(minute, deleteNode, machineReturns), until: hour, record: "Deleted DeletedByOther", message: "Someone else deleted the Node, but its machine runs",
		},
		"deleted by someone else again, right after a restore": {
			given: after(minute, restoreByItself, restoredAt(0), deleteNode, machineReturns), until: hour, record: "Deleted DeletedByOther",
			message: `by "the other controller", as its event says, so it is not restored by itself. To refuse a cloud controller's deletes, turn on the shield`,
		},
		"deleted by someone else again, much later": {
			given: after(minute, restoreByItself, restoredAt(-hour), deleteNode, machineReturns), until: hour, record: "Restored Restored", writes: []string{"1m0s restore"},
		},
		"deleted by someone else, and restored": {
			given: after(minute, restoreByItself, deleteNode, machineReturns), until: hour, record: "Restored Restored", writes: []string{"1m0s restore"},
		},
	})
}

func TestHowLongADeletedNodeIsFollowed(t *testing.T) {
	for name, test := range map[string]struct {
		given change
		// last is when the source is last asked.
		last time.Duration
	}{
		"a day after our delete":         {nil, 24 * hour},
		"an hour after someone else's":   {after(6*minute, deleteNode), 64 * minute},
		"a day if its machine then runs": {after(6*minute, deleteNode, machineReturns), 24 * hour},
		"not if terminated":              {says(terminated), 10 * minute},
		"not if it was cordoned first":   {after(6*minute, cordonByHand, deleteNode), 5 * minute},
		"not without a policy":           {after(11*minute, noPolicy), 10 * minute},
		"not if it cannot be looked for": {after(11*minute, func(f *fixture) { f.unfindable = true }), 10 * minute},
		"not once it is restored":        {after(11*minute, restoreNode), 10 * minute},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given, after(100*hour))
			if last := f.askedAt[len(f.askedAt)-1]; last != test.last || len(f.askedAt) > 40 {
				t.Errorf("want at most 40 questions, the last at %s; got %v", test.last, f.askedAt)
			}
		})
	}
}

func TestHowLongARecordIsKept(t *testing.T) {
	keep2h := func(f *fixture) { f.policy.Spec.KeepRecordsFor = "2h" }
	for name, test := range map[string]struct {
		given change
		goes  time.Duration
	}{
		"a week by default":            {nil, 168*hour + 10*minute},
		"keepRecordsFor":               {keep2h, 2*hour + 10*minute},
		"a week if the policy is gone": {all(keep2h, after(hour, noPolicy)), 168*hour + 10*minute},
		"a day after a restore":        {all(keep2h, after(hour, restoreNode)), 25 * hour},
		"even if there are too many":   {all(after(hour, restoreNode), after(2*hour, func(f *fixture) { f.recordsFrom = f.now })), 25 * hour},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given, after(test.goes-second))
			if f.record == nil {
				t.Fatal("the record went early")
			}
			f.runUntil(test.goes)
			f.wantRecord("")
		})
	}
}
