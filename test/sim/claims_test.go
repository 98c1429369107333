package sim

import (
	"testing"
	"time"
)

// withDatabase is plain with a StatefulSet on m1 to m3, whose replicas have two local claims, under a policy that deletes those.
func withDatabase(events ...event) scenario {
	s := plain(events...)
	s.pools[0].deletesClaims = true
	claims := []claimPlan{{name: "data", class: listedClass, pin: oneHost}, {name: "log", class: listedClass, pin: oneHost}}
	s.sets = []setPlan{{name: "db", homes: []int{0, 1, 2}, claims: claims, rebuild: 10 * minute}}
	return s
}

// expectClaims checks how many claims the operator has deleted by that time.
func (s story) expectClaims(at time.Duration, want int) {
	s.Helper()
	s.runUntil(at)
	if s.violation != nil {
		s.fail("%s", s.violation.detail)
	}
	if got := sum(s.tally.Claims.Deleted); got != want {
		s.fail("at %s: %d claims are deleted, want %d", at, got, want)
	}
}

func TestTwoLostReplicasAreRebuiltOneAfterTheOther(t *testing.T) {
	s := tell(t, withDatabase(event{kind: destroy, count: 2}))
	s.expectClaims(15*minute, 0)
	s.expectClaims(25*minute, 2)
	s.expectClaims(35*minute, 4)
}

func TestClaimsStayIfTheLastCheckListsAMachineThatTookTheNodeOver(t *testing.T) {
	s := tell(t, withDatabase(
		event{kind: restart, span: 10 * minute},
		event{at: minute, kind: replace, variant: sameName | sameNodeName, span: minute},
		event{at: 8 * minute, kind: partition, span: 2 * time.Hour},
		event{at: 8 * minute, kind: hide, span: 14 * minute},
	))
	s.expect(21*minute, "m1", "")
	s.expectClaims(time.Hour, 0)
}

func TestClaimsStayIfTheLastCheckListsAMachineThatTheReadMisses(t *testing.T) {
	s := tell(t, withDatabase(
		event{kind: vanish, span: 13 * minute},
		event{kind: partition, span: 2 * time.Hour},
		event{kind: hide, variant: hideFromGet, span: 2 * time.Hour},
	))
	s.expect(12*minute, "m1", "")
	s.expectClaims(time.Hour, 0)
}
