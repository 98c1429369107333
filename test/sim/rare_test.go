package sim

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestANodeFromAnotherProjectIsKeptWhenItIsCutOff(t *testing.T) {
	s := tell(t, plain(event{at: 5 * minute, kind: joinForeign, span: 2 * time.Hour}, event{at: 15 * minute, kind: destroy, target: 1}))
	s.expect(time.Hour, "m13", v1alpha1.ReasonVerdictRefuted)
	s.expect(time.Hour, "m2", "")
}

func TestATwinProjectDeletesNothing(t *testing.T) {
	for _, key := range []v1alpha1.MatchKey{v1alpha1.MatchByName, v1alpha1.MatchByAddress} {
		scenario := plain(event{at: 10 * minute, kind: twinProject, span: 2 * time.Hour}, event{at: 3 * time.Hour, kind: destroy, target: 1})
		scenario.pools[0].matchBy = []v1alpha1.MatchKey{key}
		s := tell(t, scenario)
		s.expect(2*time.Hour, "m1", v1alpha1.ReasonSourceBlind)
		s.expect(4*time.Hour, "m2", "")
	}
}

func TestANodeThatRefutesOneSourceKeepsTheMachineOfAnother(t *testing.T) {
	scenario := plain(
		event{at: 10 * minute, kind: twinProject, span: time.Hour},
		// The member list loses m3 and is proved wrong, while the cloud sees only the machine's twin.
		event{at: 20 * minute, kind: vanish, target: 2, variant: stillRenewing, span: 30 * minute},
		event{at: 3 * time.Hour, kind: destroy, target: 1},
	)
	scenario.pools[0].sources = cloudAndMembers
	scenario.pools[0].matchBy = []v1alpha1.MatchKey{v1alpha1.MatchByName}
	s := tell(t, scenario)
	s.runUntil(2 * time.Hour)
	if n := s.etcd.named("m3"); s.remembered(n) != n.machine {
		s.fail("the operator no longer remembers the machine of m3")
	}
	s.expect(5*time.Hour, "m2", "")
}

func TestAPoolThatFadesOutKeepsHalfOfItsNodes(t *testing.T) {
	scenario := plain(event{kind: fadeOut, span: 6 * time.Hour})
	scenario.pools[0].sources = leaseOnly
	s := tell(t, scenario)
	s.expect(5*time.Hour, "m2", "")
	s.expect(5*time.Hour, "m8", v1alpha1.Reason(v1alpha1.HoldMassFailure))
}

func TestTheControlPlanesClockMovesNoWait(t *testing.T) {
	for variant := range 4 {
		s := tell(t, plain(
			event{kind: skewControlPlane, variant: variant, span: time.Hour},
			event{at: minute, kind: destroy},
			event{at: 5 * minute, kind: restart, span: time.Second},
		))
		s.expect(11*minute, "m1", v1alpha1.ReasonMachineTerminated)
		s.expect(13*minute, "m1", "")
	}
}
