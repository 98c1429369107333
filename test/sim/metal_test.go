package sim

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// servers is plain for a pool that asks those sources.
func servers(sources sourceSet, events ...event) scenario {
	s := plain(events...)
	s.pools[0].sources = sources
	return s
}

func TestAHostThatAnswersKeepsItsNode(t *testing.T) {
	for _, fault := range []kind{lockOut, crashKubelet} {
		s := tell(t, servers(leaseOnly, event{kind: fault, span: 3 * time.Hour}, event{kind: destroy, target: 1}))
		s.expect(2*time.Hour, "m1", v1alpha1.ReasonHostAnswers)
		s.expect(2*time.Hour, "m2", "")
	}
}

func TestARestoredNodeIsProbedToo(t *testing.T) {
	s := tell(t, servers(leaseOnly, event{kind: partition, span: time.Hour}, event{at: 2 * time.Hour, kind: lockOut, span: 3 * time.Hour}))
	s.expect(50*minute, "m1", "")
	s.expect(4*time.Hour, "m1", v1alpha1.ReasonHostAnswers)
}

func TestAFirewallKeepsNoDeadNode(t *testing.T) {
	for _, firewall := range []network{dropsAll, rejectsAll} {
		scenario := servers(leaseOnly, event{kind: destroy})
		scenario.network = firewall
		tell(t, scenario).expect(time.Hour, "m1", "")
	}
}

func TestABMCKeepsANodeUntilItIsLostToo(t *testing.T) {
	s := tell(t, servers(leaseAndBMC,
		event{at: 10 * minute, kind: partition, span: 5 * time.Hour},
		event{at: 10 * minute, kind: stop, target: 1, span: 5 * time.Hour},
		event{at: 10 * minute, kind: destroy, target: 2},
		event{at: 2 * time.Hour, kind: loseBMC, span: 3 * time.Hour},
	))
	s.expect(110*minute, "m1", v1alpha1.ReasonMachineRunning)
	s.expect(110*minute, "m3", "")
	s.expect(3*time.Hour, "m1", "")
	s.expect(3*time.Hour, "m2", v1alpha1.ReasonMachineStopped)
}

func TestOnlyAReinstallAtTheSameAddressFreesANodeWithVolumes(t *testing.T) {
	const storage = v1alpha1.Reason(v1alpha1.HoldStorage)
	for name, test := range map[string]struct {
		fault event
		want  v1alpha1.Reason
	}{
		"a reinstall":      {event{kind: reinstall, span: 2 * minute}, ""},
		"at a new address": {event{kind: reinstall, span: 2 * minute, rejoining: atNewAddress}, storage},
		"with no boot":     {event{kind: reinstall, span: 2 * minute, rejoining: withNoBoot}, storage},
		"a clone":          {event{kind: cloneMachine, span: 2 * time.Hour}, storage},
		"a passed address": {event{kind: passAddress, span: 2 * time.Hour}, storage},
	} {
		t.Run(name, func(t *testing.T) {
			scenario := servers(leaseOnly, test.fault)
			scenario.slots[0].traits = attachedVolume
			tell(t, scenario).expect(time.Hour, "m1", test.want)
		})
	}
}

func TestAMassFailureEndsOnceThePoolIsReplaced(t *testing.T) {
	s := tell(t, servers(leaseOnly, event{kind: destroy, count: 6}, event{at: 2 * time.Hour, kind: replace, count: 6, span: minute}))
	s.expect(3*time.Hour, "m1", v1alpha1.Reason(v1alpha1.HoldMassFailure))
	s.expect(3*time.Hour+15*minute, "m1", "")
}

func TestARetirementFallsOnlyOnAMachineThatNobodySeesRun(t *testing.T) {
	s := tell(t, plain(
		event{kind: stop, span: 3 * time.Hour},
		event{kind: partition, target: 1, span: 3 * time.Hour},
		event{kind: stop, target: 2, span: 3 * time.Hour},
		event{kind: optOut, target: 2, variant: 1},
		event{at: 20 * minute, kind: retire, count: 3},
	))
	s.expect(25*minute, "m1", "")
	s.expect(time.Hour, "m2", v1alpha1.ReasonMachineRunning)
	s.expect(time.Hour, "m3", v1alpha1.Reason(v1alpha1.HoldOptedOut))
}
