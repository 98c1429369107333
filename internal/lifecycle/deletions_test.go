package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func limit(perHour int32) change {
	return func(f *fixture) { f.policy.Spec.Limits.DeletionsPerHour = &perHour }
}

func TestTheRateLimitCountsThePolicysDrainsAndItsDeletionsOfTheLastHour(t *testing.T) {
	const limited = "Held 3/3 RateLimited"
	other := func(name string, status *v1alpha1.NodeCleanupStatus) change {
		return func(f *fixture) { f.noteOther(newNode(name, corev1.ConditionUnknown, -hour), status) }
	}
	deletion := func(policy string, when time.Duration, byOther bool) *v1alpha1.NodeCleanupStatus {
		return &v1alpha1.NodeCleanupStatus{Policy: policy, Phase: v1alpha1.PhaseDeleted, DeletedAt: new(metav1.NewMicroTime(at(when))), DeletedByOther: byOther}
	}
	deleted := func(name string, when time.Duration) change { return other(name, deletion("pool", when, false)) }
	drain := other("a", &v1alpha1.NodeCleanupStatus{Policy: "pool", Phase: v1alpha1.PhaseDraining})
	goesAt := func(when time.Duration, given ...change) story {
		return story{given: all(given...), until: 2 * hour, record: deletedAbsent, writes: deletedAt(when)}
	}
	run(t, map[string]story{
		"one place left":                      goesAt(10*minute, limit(2), deleted("a", 0)),
		"none, until the oldest is 1h old":    goesAt(53*minute, limit(2), deleted("a", -minute), deleted("b", -7*minute)),
		"over the limit, after approvals":     goesAt(57*minute, limit(2), deleted("a", -minute), deleted("b", -7*minute), deleted("c", -3*minute)),
		"a deletion noted twice counts once":  goesAt(10*minute, limit(2), deleted("a", 0), deleted("a", 0)),
		"so does one whose record is retried": goesAt(10*minute, limit(2), deleted("a", -second), deleted("a", 0)),
		"old deletions":                       goesAt(10*minute, limit(1), deleted("a", -2*hour), deleted("b", -50*minute)),
		"another policy's deletion":           goesAt(10*minute, limit(1), other("a", deletion("elsewhere", 0, false))),
		"someone else's deletion":             goesAt(10*minute, limit(1), other("a", deletion("pool", 0, true))),
		"a deletion whose record is gone":     goesAt(hour, limit(1), deleted("a", 0), other("a", nil)),
		"a drain that is called off":          goesAt(11*minute, limit(1), drain, after(11*minute, other("a", nil))),
		"a drain that ends in a deletion":     goesAt(71*minute, limit(1), drain, after(11*minute, deleted("a", 11*minute))),
		"a drain under way is not stopped":    goesAt(10*minute, limit(1), justBefore("last check", deleted("a", 10*minute))),
		"the record says when a place frees":  {given: all(limit(1), deleted("a", 0)), until: 10 * minute, record: limited, also: earliestDeletion(hour)},
		"which a drain leaves open":           {given: all(limit(1), drain), until: 2 * hour, record: limited, also: earliestDeletion(0)},
	})
}
