package lifecycle_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func TestWhatIsAMassFailure(t *testing.T) {
	add := func(count int, status corev1.ConditionStatus, apart time.Duration, edits ...func(*corev1.Node)) change {
		return func(f *fixture) {
			for i := range count {
				node := newNode(fmt.Sprint("other-", len(f.others)), status, -time.Duration(i+1)*apart)
				for _, edit := range edits {
					edit(node)
				}
				f.others = append(f.others, node)
			}
		}
	}
	ready := func(count int, edits ...func(*corev1.Node)) change {
		return add(count, corev1.ConditionTrue, 0, edits...)
	}
	// The Node under test is one more failure.
	failed := func(count int, apart time.Duration, edits ...func(*corev1.Node)) change {
		return add(count, corev1.ConditionUnknown, apart, edits...)
	}
	replacement := func(node *corev1.Node) { node.CreationTimestamp = metav1.NewTime(at(minute)) }
	neverReported := func(node *corev1.Node) { node.Status.Conditions[0].Reason = "NodeStatusNeverUpdated" }
	elsewhere := func(node *corev1.Node) { node.Labels["elsewhere"] = "true" }
	ownPool := func(f *fixture) {
		f.policy.Spec.NodeSelector.MatchExpressions = []v1alpha1.LabelRequirement{{Key: "elsewhere", Operator: "DoesNotExist"}}
	}
	percent := func(p int32) change { return func(f *fixture) { f.policy.Spec.Limits.MassFailurePercent = &p } }
	for name, test := range map[string]struct {
		cluster change
		held    bool
	}{
		"exactly the percentage":           {all(ready(7), failed(2, 0)), false},
		"over the percentage":              {all(ready(6), failed(2, 5*minute)), true},
		"under the policy's percentage":    {all(ready(6), failed(2, 0), percent(50)), false},
		"spread over more than 10 minutes": {all(ready(6), failed(2, 6*minute)), false},
		"only two":                         {all(ready(1), failed(1, 0)), false},
		"all workers, of two":              {all(ready(3, makeControlPlane), failed(1, 0), percent(100)), true},
		"the only worker":                  {ready(3, makeControlPlane), false},
		"a backlog of days":                {all(ready(5), failed(15, 2*hour)), false},
		"a backlog does not dilute it":     {all(ready(6), failed(2, 0), failed(15, 2*hour)), true},
		"scaled down":                      {all(ready(2), failed(7, 0, taintForScaleDown)), false},
		"never reported":                   {all(ready(2), failed(7, 0, neverReported)), false},
		"replacements do not dilute it":    {all(ready(6), failed(3, 0), ready(20, replacement)), true},
		"in the policy alone":              {all(ownPool, ready(2), failed(2, 0), ready(20, elsewhere)), true},
		"in the cluster alone":             {all(ownPool, ready(5), failed(4, 0, elsewhere)), true},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, func(f *fixture) { f.others = nil }, test.cluster, after(10*minute))
			if test.held {
				f.wantRecord("Held 3/3 MassFailure")
			} else {
				f.wantRecord(deletedAbsent)
			}
		})
	}
}

func othersRecover(f *fixture) {
	for _, node := range f.others {
		setReady(node, corev1.ConditionTrue, f.now)
	}
}

func TestHowLongAMassFailureHolds(t *testing.T) {
	const deletedPresumed = "Deleted 3/3 MachinePresumedGone"
	seenBefore := absent
	seenBefore.FoundWith = "these settings"
	run(t, map[string]story{
		"absent: settleFor after the Node failed": {given: massFailure, until: 2 * hour, record: deletedAbsent, writes: deletedAt(hour)},
		"absent: also if the others are back": {
			given: all(massFailure, after(2*minute, othersRecover)), until: 2 * hour, record: deletedAbsent, writes: deletedAt(hour),
		},
		"absent, but found before: settleFor after the first Gone": {
			given: all(massFailure, says(running), after(30*minute, says(seenBefore))), until: 2 * hour, record: deletedAbsent, writes: deletedAt(100 * minute),
		},
		"presumed: as long as it lasts": {given: all(massFailure, says(presumed)), until: 10 * hour, record: "Held 3/3 MassFailure", also: earliestDeletion(0)},
		"presumed: settleFor after its end": {
			given: all(massFailure, says(presumed), after(33*minute, othersRecover)), until: 2 * hour, record: deletedPresumed, writes: deletedAt(93 * minute),
		},
		"presumed: a restart remembers the end": {
			given: all(massFailure, says(presumed), after(33*minute, othersRecover), after(50*minute, downUntil(51*minute))),
			until: 2 * hour, record: deletedPresumed, writes: deletedAt(93 * minute),
		},
		"presumed: it ends while the operator is down": {
			given: all(massFailure, says(presumed), after(33*minute, othersRecover, downUntil(35*minute))),
			until: 2 * hour, record: deletedPresumed, writes: deletedAt(95 * minute),
		},
	})
}

func TestANewCountWakesTheNodesThatItBearsOn(t *testing.T) {
	for name, test := range map[string]struct {
		given, change change
		woken         []string
	}{
		"a mass failure begins": {nil, massFailure, []string{"other-0", "other-1", "other-2", "worker"}},
		"it lasts":              {massFailure, nil, nil},
		"it ends":               {massFailure, othersRecover, []string{"worker"}},
		"a control plane joins": {lastControlPlane, controlPlane, []string{"worker"}},
		"but not for a worker":  {nil, func(f *fixture) { makeControlPlane(f.others[0]) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.given)
			policies := policy.NewSet(policy.Resolve(f.policy, false))
			state, _ := f.cluster.Next(at(0), summaries(append(f.others, f.node)), policies, &f.deletions)
			all(test.change)(f)
			_, changed := state.Next(at(minute), summaries(append(f.others, f.node)), policies, &f.deletions)
			var woken []string
			for _, node := range changed {
				woken = append(woken, node.Name)
			}
			slices.Sort(woken)
			wantList(f, "the woken Nodes", woken, test.woken)
		})
	}
}
