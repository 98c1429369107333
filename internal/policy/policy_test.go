package policy

import (
	"fmt"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func automatic(name string, priority int32, labels map[string]v1alpha1.LabelValue) *v1alpha1.NodeCleanupPolicy {
	object := &v1alpha1.NodeCleanupPolicy{Spec: v1alpha1.NodeCleanupPolicySpec{Mode: v1alpha1.ModeAutomatic, Priority: priority}}
	object.Name, object.Spec.NodeSelector.MatchLabels = name, labels
	return object
}

func TestHighestPriorityGovernsAndATieIsReported(t *testing.T) {
	set := NewSet(
		Resolve(automatic("all", -1, nil), false),
		Resolve(automatic("spot", 5, map[string]v1alpha1.LabelValue{"spot": "true"}), false),
		Resolve(automatic("gpu", 5, map[string]v1alpha1.LabelValue{"gpu": ""}), false))
	for want, labels := range map[string]map[string]string{"all []": nil, "spot []": {"spot": "true"}, "gpu [spot]": {"spot": "true", "gpu": ""}} {
		if winner, rivals := set.Governing(&nodes.Node{Labels: nodes.NewLabels(labels)}); fmt.Sprint(winner.Name, " ", rivals) != want {
			t.Errorf("%v: got %s %v, want %s", labels, winner.Name, rivals, want)
		}
	}
}

func TestInvalidSelectorKeepsTheNodesThatItMayHaveMeant(t *testing.T) {
	p := Resolve(automatic("typo", 0, map[string]v1alpha1.LabelValue{"pool": "db", "not a key": "x"}), false)
	in, out := nodes.NewLabels(map[string]string{"pool": "db"}), nodes.NewLabels(map[string]string{"pool": "web"})
	if p.Mode != v1alpha1.ModeDryRun || p.SelectorErr == nil || !p.Selects(&nodes.Node{Labels: in}) || p.Selects(&nodes.Node{Labels: out}) {
		t.Errorf("got %+v", p)
	}
}

func TestPauseActsAsDryRunUnlessItIsFalse(t *testing.T) {
	for value, want := range map[string]v1alpha1.Mode{"": v1alpha1.ModeDryRun, "true": v1alpha1.ModeDryRun, "FALSE": v1alpha1.ModeAutomatic} {
		object := automatic("workers", 0, nil)
		object.Annotations = map[string]string{v1alpha1.AnnotationPaused: value}
		if got := Resolve(object, false).Mode; got != want {
			t.Errorf("paused=%q: got %s", value, got)
		}
	}
}

func TestChecksAlwaysSpanTheWindow(t *testing.T) {
	for _, window := range []v1alpha1.Duration{"1s", "7s", "5m", "1h0.5s"} {
		for confirmations := int32(2); confirmations <= 100; confirmations++ {
			object := automatic("workers", 0, nil)
			object.Spec.GraceWindow, object.Spec.Confirmations = window, confirmations
			p := Resolve(object, false)
			if over := time.Duration(confirmations-1)*p.Interval - p.GraceWindow; over < 0 || over > 100*time.Millisecond {
				t.Errorf("%d checks in %s are %s apart", confirmations, window, p.Interval)
			}
		}
	}
}
