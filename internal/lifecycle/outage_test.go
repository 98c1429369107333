package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// movePods is what follows an administrator's out-of-service taint.
func movePods(f *fixture) {
	detachVolume(f)
	f.workload.Stateful = nil
}

func TestTheStorageHoldStaysForTheOutage(t *testing.T) {
	const held, deleted = "Held 3/3 Storage", "Deleted 3/3 MachinePresumedGone"
	run(t, map[string]story{
		"the volume is detached by hand": {given: all(says(presumed), attachVolume, after(11*minute, movePods)), until: 5 * hour, record: held, message: "have been moved"},
		"the pod is deleted by hand":     {given: all(says(presumed), statefulPod, after(11*minute, movePods)), until: 5 * hour, record: held},
		"before the time-out has passed": {given: all(says(timing), attachVolume, after(11*minute, movePods), after(hour, says(presumed))), until: 5 * hour, record: held},
		"and the count starts again":     {given: all(says(presumed), statefulPod, after(11*minute, movePods, downUntil(hour))), until: 5 * hour, record: held},
		"until it is approved": {
			given: all(says(presumed), attachVolume, after(11*minute, movePods), after(hour, approve(v1alpha1.HoldStorage))), until: 2 * hour, record: deleted, writes: deletedAt(hour),
		},
		"but not for the next one": {
			given: all(says(presumed), attachVolume, after(11*minute, movePods), func(f *fixture) { setReady(f.node, corev1.ConditionUnknown, f.now) }),
			until: hour, record: deleted, writes: deletedAt(21 * minute),
		},
	})
}

func TestStorageHoldsAnAbsentMachineOnlyAfterAMassFailure(t *testing.T) {
	const held = "Held 3/3 Storage"
	run(t, map[string]story{
		"an attached volume": {given: all(massFailure, attachVolume), until: 5 * hour, record: held, message: "An approval detaches the volumes by force"},
		"a local volume":     {given: all(massFailure, localVolume), until: 5 * hour, record: held},
		"a stateful pod, although the others are back": {
			given: all(massFailure, statefulPod, after(6*minute, othersRecover, downUntil(7*minute))), until: 5 * hour, record: held,
		},
		"no storage":          {given: all(massFailure, pods), until: 5 * hour, record: deletedAbsent, writes: []string{"1h0m0s cordon", "1h0m0s evict", "1h0m0s delete"}},
		"a destroyed machine": {given: all(massFailure, statefulPod, says(terminated)), until: hour, record: "Deleted 3/3 MachineTerminated", writes: deletedAt(10 * minute)},
	})
}

func TestASourcesFailureToAnswerInterruptsTheCountAndNoMore(t *testing.T) {
	const awaiting = "Held 3/3 AwaitingApproval"
	foundBefore := absent
	foundBefore.FoundWith = "these settings"
	failsFrom := func(f *fixture) { all(manual, after(11*minute, says(unknown)), after(13*minute))(f) }
	approved := all(failsFrom, approve(v1alpha1.HoldAwaitingApproval), after(19*minute))
	run(t, map[string]story{
		"the wait of a mass failure goes on": {
			given: all(massFailure, says(foundBefore), after(30*minute, says(unknown)), after(41*minute, says(foundBefore))),
			until: 2 * hour, record: deletedAbsent, writes: deletedAt(65 * minute),
		},
		"unless the machine is seen": {
			given: all(massFailure, says(foundBefore), after(30*minute, says(running)), after(41*minute, says(foundBefore))),
			until: 2 * hour, record: deletedAbsent, writes: deletedAt(102*minute + 30*second),
		},
		"the record keeps the holds to approve": {
			given: failsFrom, until: 14 * minute, record: "Watching 0/3 SourceUnknown",
			also: func(f *fixture) {
				wantList(f, "the holds", v1alpha1.HoldNames(f.status().Interrupted.Holds), []v1alpha1.Hold{v1alpha1.HoldAwaitingApproval})
			},
		},
		"the wait for a person goes on": {
			given: all(failsFrom, says(absent)), until: hour, record: awaiting,
			also: func(f *fixture) {
				if status := f.status(); !status.WaitingSince.Time.Equal(at(10*minute)) || status.Interrupted != nil {
					f.Errorf("got %+v", status)
				}
			},
		},
		"an approval waits for the count":    {given: all(approved, says(absent)), until: hour, record: deletedAbsent, writes: deletedAt(25 * minute)},
		"a sight of the machine voids it":    {given: all(approved, says(running), after(21*minute, says(absent))), until: hour, record: awaiting},
		"and so does evidence of a new sort": {given: all(approved, says(presumed)), until: hour, record: awaiting},
	})
}

func TestANodeWhoseReadyConditionChangesIsAskedAboutAfterNotReadyFor(t *testing.T) {
	fallSilent := func(f *fixture) { setReady(f.node, corev1.ConditionUnknown, f.now) }
	f := newFixture(t, reportUnready, says(running), after(2*hour+minute, fallSilent, says(absent)))
	f.runUntil(3 * hour)
	f.wantWrites(deletedAt(2*hour + 11*minute)...)
}

func TestOnlyAKubeletOnItsOldBootRefutesThatItsMachineWasOff(t *testing.T) {
	reboot := func(f *fixture) { f.node.Status.NodeInfo.BootID = "boot-2" }
	for name, test := range map[string]struct {
		given   change
		refuted []string
	}{
		"Ready on the old boot":                {all(switchedOff, after(hour, becomeReady)), []string{"machine-1"}},
		"Ready on a new boot":                  {all(switchedOff, after(hour, reboot, becomeReady)), nil},
		"a renewal, before any status":         {all(switchedOff, after(hour, renewLease)), nil},
		"a renewal, and then the old boot":     {all(switchedOff, after(hour, renewLease), after(hour+second, becomeReady)), []string{"machine-1"}},
		"not Ready on a new boot, then Ready":  {all(switchedOff, after(hour, reboot, reportUnready), after(hour+second, becomeReady)), nil},
		"a new boot refutes that it is absent": {all(manual, after(hour, reboot, becomeReady)), []string{"machine-1"}},
	} {
		t.Run(name, func(t *testing.T) { refuted(test.refuted...)(newFixture(t, test.given, after(hour+2*second))) })
	}
}

func TestALeaseFromAFastClockIsNotRenewedWhenOurClockReachesIt(t *testing.T) {
	f := newFixture(t, switchedOff, func(f *fixture) { f.lease.RenewTime = at(hour) }, after(2*hour))
	f.wantWrites("5m0s taint shutdown", "10m0s taint out-of-service")
}

func TestASlowFailure(t *testing.T) {
	// Of ten Nodes, the others fail an hour apart, and the Node under test last.
	lose := func(count int) change {
		return func(f *fixture) {
			f.watchedFrom = at(-48 * hour)
			for i, node := range f.others[:count] {
				setReady(node, corev1.ConditionUnknown, at(-time.Duration(i+1)*hour))
			}
			f.restartAt(0)
		}
	}
	deletedByUs := func(count int) change {
		return func(f *fixture) {
			for _, node := range f.others[:count] {
				failed := summary(node)
				status := &v1alpha1.NodeCleanupStatus{Policy: "pool", Phase: v1alpha1.PhaseDeleted, NotReadySince: micro(failed.Since), DeletedAt: micro(failed.Since.Add(10 * minute))}
				f.deletions.Note(node.UID, nil, failed, status, f.now)
			}
			f.others = f.others[count:]
		}
	}
	for name, test := range map[string]struct {
		given change
		held  bool
	}{
		"half of the Nodes":        {lose(4), false},
		"over half":                {lose(5), true},
		"some of which we deleted": {all(lose(5), deletedByUs(4)), true},
		"or someone else did":      {all(lose(5), func(f *fixture) { f.others = f.others[4:] }), false},
		"before the first start":   {all(lose(5), func(f *fixture) { f.watchedFrom = at(-minute); f.restartAt(0) }), false},
		"under the policy's share": {all(lose(5), func(f *fixture) { f.policy.Spec.Limits.MassFailurePercent = new(int32(60)) }), false},
		"only two":                 {all(lose(1), func(f *fixture) { f.others = f.others[:2] }), false},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, says(presumed), test.given, after(72*hour))
			if held := f.node != nil; held != test.held {
				t.Errorf("held: %t, want %t: %s", held, test.held, f.status().Message)
			}
		})
	}
}

func TestRemovalsPassToThePolicyThatWouldGovernTheirNodes(t *testing.T) {
	f := newFixture(t)
	gone := newNode("gone", corev1.ConditionUnknown, -hour)
	gone.Labels["pool"] = "a"
	f.noteOther(gone, &v1alpha1.NodeCleanupStatus{Policy: "former", Phase: v1alpha1.PhaseDeleted, NotReadySince: micro(at(-hour)), DeletedAt: micro(at(0))})
	f.deletions.Reassign(policy.NewSet(policy.Resolve(f.policy, false)))

	restarted := lifecycle.NewDeletions(nodes.History{Removals: f.deletions.Removals()})
	restarted.Prune(&lifecycle.ClusterState{}, at(22*hour))
	if got := restarted.Removals(); len(got) != 1 || got[0].Policy != "pool" {
		t.Errorf("got %+v", got)
	}
	restarted.Prune(&lifecycle.ClusterState{}, at(23*hour))
	if got := restarted.Removals(); len(got) != 0 {
		t.Errorf("a day after the Node failed, got %+v", got)
	}
}
