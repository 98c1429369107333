package sim

import (
	"slices"
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

const minute = time.Minute

// plain returns twelve workers, m1 to m12, under the default policy in Automatic.
func plain(events ...event) scenario {
	return scenario{ids: uniqueIDs, slots: make([]slot, 12), events: events, pools: []settings{{
		sources: oneCloud, mode: v1alpha1.ModeAutomatic, notReadyFor: 5 * minute, window: 5 * minute, settleFor: time.Hour, confirmations: 3, perHour: 50,
	}}}
}

// story is a scenario that is played a stretch at a time.
type story struct {
	*testing.T
	*world
}

func tell(t *testing.T, s scenario) story {
	w := newWorld(s, options{history: new([]string)})
	t.Cleanup(w.close)
	return story{t, w}
}

func (s story) fail(format string, args ...any) {
	s.Helper()
	s.Log(strings.Join(*s.history, "\n"))
	s.Fatalf(format, args...)
}

// expect checks a Node's reason at that time. An empty reason stands for a Node that is deleted.
func (s story) expect(at time.Duration, name string, want v1alpha1.Reason) {
	s.Helper()
	s.runUntil(at)
	switch n := s.etcd.named(name); {
	case s.violation != nil:
		s.fail("%s", s.violation.detail)
	case (n == nil) != (want == ""):
		s.fail("at %s: %s exists: %t, want the reason %q", at, name, n != nil, want)
	case n != nil && s.reasonFor(n) != want:
		s.fail("at %s: %s has the reason %q, want %q", at, name, s.reasonFor(n), want)
	}
}

func TestAnEmptyMemoryCanForget(t *testing.T) {
	var memory existence.Memory
	if memory.Drop("uid"); memory.Knows("uid") || memory.Version() != 0 {
		t.Error("dropping an unknown Node changed the memory")
	}
}

func TestRaisingNotReadyForStopsACountUnderWay(t *testing.T) {
	s := tell(t, plain(event{kind: destroy}, event{at: 8 * minute, kind: editPolicy, variant: editNotReadyFor, span: 3 * time.Hour}))
	s.expect(55*minute, "m1", v1alpha1.ReasonNotAskedYet)
	s.expect(70*minute, "m1", "")
}

func TestAnApprovalDoesNotPassToAnotherPolicy(t *testing.T) {
	scenario := plain(
		event{kind: destroy},
		event{at: 20 * minute, kind: restart, span: minute},
		event{at: 20 * minute, kind: approve},
		event{at: 20 * minute, kind: movePool},
		event{at: 40 * minute, kind: approve},
	)
	scenario.pools[0].mode = v1alpha1.ModeManual
	scenario.pools = append(scenario.pools, scenario.pools[0])
	scenario.slots[11].pool = 1
	s := tell(t, scenario)
	s.expect(39*minute, "m1", v1alpha1.Reason(v1alpha1.HoldAwaitingApproval))
	s.expect(42*minute, "m1", "")
}

func TestAMachineHiddenLateInAMassFailureIsHeldForAllOfSettleFor(t *testing.T) {
	s := tell(t, plain(
		event{kind: partition, count: 6, span: 4 * time.Hour},
		event{at: 40 * minute, kind: hide, span: 40 * minute},
		event{at: 40 * minute, kind: destroy, target: 1},
	))
	s.expect(75*minute, "m1", v1alpha1.Reason(v1alpha1.HoldMassFailure))
	s.expect(3*time.Hour, "m1", v1alpha1.ReasonMachineRunning)
	s.expect(3*time.Hour, "m2", "")
}

func TestANodeTakenOverWhileTheOperatorWasDownIsKept(t *testing.T) {
	for _, ids := range []idStyle{uniqueIDs, recycledIDs} {
		t.Run(string(ids), func(t *testing.T) {
			scenario := plain(
				event{kind: restart, span: 30 * minute},
				event{at: minute, kind: replace, count: 1, variant: sameName | sameNodeName, span: minute},
				event{at: 20 * minute, kind: partition, span: 2 * time.Hour},
				event{at: 20 * minute, kind: destroy, target: 1},
			)
			scenario.ids = ids
			s := tell(t, scenario)
			s.expect(time.Hour, "m1", v1alpha1.ReasonStaleProviderID)
			s.expect(time.Hour, "m2", "")
		})
	}
}

func TestASourceThatMissesAnIDWhichItListsIsBlind(t *testing.T) {
	s := tell(t, plain(
		event{kind: hide, target: 8, variant: hideFromGet, span: time.Hour},
		event{kind: vanish, variant: hideFromGet, span: time.Hour},
		event{kind: vanish, target: 2, span: time.Hour},
		event{at: 70 * minute, kind: destroy, target: 1},
	))
	s.expect(30*minute, "m1", v1alpha1.ReasonSourceUnknown)
	s.expect(30*minute, "m3", v1alpha1.Reason(v1alpha1.HoldSourceBlind))
	s.expect(2*time.Hour, "m2", "")
}

func TestAReadThatMissesAMachineWhichRunsOnUnderAnotherNodeProvesNothing(t *testing.T) {
	s := tell(t, plain(
		event{at: 10 * minute, kind: reinstall, variant: 12, span: time.Hour},
		event{at: 21 * minute, kind: hide, variant: hideFromGet, span: time.Hour},
	))
	s.expect(time.Hour, "m1", v1alpha1.ReasonSourceUnknown)
}

func TestAListFromBeforeANodeJoinedRefutesNothing(t *testing.T) {
	if _, failure := run(firstOptInSeed+53231, 1, "", func(Tally) {}); failure != nil {
		t.Fatal(failure.Report())
	}
}

func TestTheShutdownTaintLeavesANodeWhoseKubeletIsBack(t *testing.T) {
	s := tell(t, plain(event{kind: stop, span: 20 * minute}, event{at: 10 * minute, kind: sicken, span: 3 * time.Hour}))
	if s.expect(15*minute, "m1", v1alpha1.ReasonMachineStopped); !s.etcd.named("m1").Marks.Shutdown {
		s.fail("the stopped Node has no shutdown taint")
	}
	if s.expect(time.Hour, "m1", v1alpha1.ReasonMachineRunning); s.etcd.named("m1").Marks.Shutdown {
		s.fail("the shutdown taint stays on a live Node")
	}
}

func TestADrainWhoseEvidenceWeakensIsHeld(t *testing.T) {
	for hold, traits := range map[v1alpha1.Hold]trait{v1alpha1.HoldStorage: localVolume | strictBudget, v1alpha1.HoldDisruptionBudget: strictBudget} {
		t.Run(string(hold), func(t *testing.T) {
			// The machine is off, which is Absent here, until the budget has nearly had its time. Then its name is missed, which is Presumed.
			scenario := plain(event{kind: stop, count: 2, span: 3 * time.Hour}, event{at: 11*minute + 30*time.Second, kind: rename, span: 2 * time.Hour})
			scenario.pools[0].offIsGone, scenario.pools[0].matchBy = true, []v1alpha1.MatchKey{v1alpha1.MatchByName}
			scenario.slots[0].traits, scenario.slots[1].traits = traits, traits
			s := tell(t, scenario)
			s.expect(11*minute+20*time.Second, "m1", v1alpha1.ReasonMachinePoweredOff)
			s.expect(13*minute, "m2", "")
			if n := s.etcd.named("m1"); n == nil || n.Marks.Cordon || !slices.Contains(s.etcd.record(n.UID).Status.Holds, hold) {
				s.fail("want m1 uncordoned, and held for %s", hold)
			}
		})
	}
}

func TestTheLeaseIsReadAgainAfterAShutdownTaintThatPrecedesTheDelete(t *testing.T) {
	// The machine is switched off while a budget holds up the drain of the Node that it has left.
	scenario := plain(event{kind: replace, variant: sameName, span: 2 * minute}, event{at: 11*minute + 20*time.Second, kind: stop, span: time.Hour})
	scenario.ids, scenario.pools[0].offIsGone, scenario.slots[0].traits = namesAsIDs, true, strictBudget
	tell(t, scenario).expect(30*minute, "m1", "")
}

func TestAReplacedPoolIsNotHeldByTheClocksOfItsOldKubelets(t *testing.T) {
	scenario := plain(
		event{at: minute, kind: skewClock, count: 5, variant: 11},
		// An operator that has not seen the Nodes fail dates that by their kubelets' clocks, if those are ahead.
		event{at: 2 * minute, kind: restart, span: time.Hour},
		event{at: 10 * minute, kind: replace, count: 5, variant: 42, span: minute},
	)
	scenario.pools[0].sources = leaseOnly
	tell(t, scenario).expect(5*time.Hour, "m2", "")
}

func TestARetirementWatchesTheLeaseFromItsFirstReading(t *testing.T) {
	scenario := plain(
		event{at: minute, kind: sicken, span: time.Hour},
		event{at: 2 * minute, kind: skewClock, variant: 23},
		event{at: 3 * minute, kind: failCalls, variant: 29, span: time.Hour},
		event{at: 3 * minute, kind: answerLate, variant: 33, span: time.Hour},
		event{at: 15 * minute, kind: retire},
	)
	s := tell(t, scenario)
	s.runUntil(30 * minute)
	if s.violation != nil || s.etcd.named("m1").Marks.Cordon {
		s.fail("a Node whose kubelet renews its Lease was drained")
	}
}
