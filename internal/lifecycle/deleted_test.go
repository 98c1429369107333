package lifecycle_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func machineReturns(f *fixture) {
	f.machineReturned, f.verdicts = true, []v1alpha1.SourceVerdict{running}
}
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
		"the operator": {until: hour, record: deletedAbsent, message: "deleted after 3 such answers in a row", writes: deletedAt(10 * minute), also: byOther(false)},
		"someone else, while it was held": {
			given: all(manual, after(11*minute, deleteNode)), until: hour, record: "Deleted 3/3 NodeRemoved", message: "Someone else", also: byOther(true),
		},
		"someone else, before it had a record": {given: after(minute, deleteNode), until: hour, record: "Deleted NodeRemoved", also: byOther(true)},
		"while it was Ready": {
			given: after(6*minute, becomeReady, machineReturns, deleteNode), until: hour, record: "Deleted NodeRemoved",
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

func TestAMachineThatRunsWithNoKubeletRaisesNoAlarm(t *testing.T) {
	returns := after(11*minute, machineReturns)
	run(t, map[string]story{
		"after our delete": {
			given: returns, until: 3 * hour, record: "Deleted 3/3 MachineRunning", message: "No kubelet renews its Lease, so the Node stays deleted",
			writes: deletedAt(10 * minute),
		},
		"its agent was removed, and its Node deleted": {
			given: all(says(running), after(6*minute, deleteNode, machineReturns)), until: 3 * hour, record: "Deleted 0/3 MachineRunning",
			message: "No kubelet renews its Lease",
		},
		"with no Lease to tell": {
			given: all(withholdLeaseRights, returns), until: 3 * hour, record: "Deleted 3/3 MachineRunning",
			message: "not known whether its kubelet runs", writes: deletedAt(10 * minute),
		},
	})
}

func TestADeletedNodesMachineIsLookedForOnce(t *testing.T) {
	confirming := []time.Duration{5 * minute, 450 * second, 10 * minute, 10 * minute}
	for name, test := range map[string]struct {
		given change
		want  []time.Duration
	}{
		"on the hour after our delete":   {nil, append(confirming, hour)},
		"and after someone else's":       {after(6*minute, deleteNode), []time.Duration{5 * minute, hour}},
		"not if terminated":              {says(terminated), confirming},
		"not if it was cordoned first":   {after(6*minute, cordonByHand, deleteNode), confirming[:1]},
		"not without a policy":           {after(11*minute, noPolicy), confirming},
		"not if it cannot be looked for": {after(11*minute, func(f *fixture) { f.unfindable = true }), confirming},
		"not once it is restored":        {after(11*minute, restoreNode), confirming},
		"not again after a restart":      {after(2*hour, downUntil(5*hour)), append(confirming, hour)},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given, after(100*hour))
			askedAt(test.want...)(f)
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
