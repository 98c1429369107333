package manifests

import (
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ownTaints returns the taints of a Node that has every mark of the operator's.
func ownTaints() []corev1.Taint {
	var node corev1.Node
	nodes.SetMarks(&node, nodes.Marks{Cordon: true, OutOfService: true, Shutdown: true})
	return node.Spec.Taints
}

// ExpectToleratesOwnTaints checks that the pod can run on a Node that has come back with the operator's taints,
// and that this neither draws it to a machine that is off nor keeps it on one.
func ExpectToleratesOwnTaints(t *testing.T, pod corev1.PodSpec) {
	t.Helper()
	for _, taint := range ownTaints() {
		toleration := tolerationFor(pod, taint)
		if toleration == nil {
			t.Errorf("the pod does not tolerate %s, which only the operator removes", taint.ToString())
			continue
		}
		if taint.Effect == corev1.TaintEffectNoExecute {
			expectBoundedStay(t, toleration)
		}

		theirs := corev1.Taint{Key: taint.Key, Value: "nodeshutdown", Effect: taint.Effect}
		if tolerationFor(pod, theirs) != nil {
			t.Errorf("the pod tolerates %s, which is someone else's", theirs.ToString())
		}
	}

	unreachable := corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}
	if tolerationFor(pod, unreachable) != nil {
		t.Error("the pod can be scheduled on a machine that is off")
	}
}

func expectBoundedStay(t *testing.T, toleration *corev1.Toleration) {
	t.Helper()
	if toleration.TolerationSeconds == nil {
		t.Errorf("the toleration of %s could keep the pod on a machine that is off for ever", toleration.Key)
		return
	}
	// The operator keeps the taint for up to VolumeWait, and before that its pod has to start and take the lead.
	const shortest, longest = lifecycle.VolumeWait + time.Minute, 5 * time.Minute
	stay := time.Duration(*toleration.TolerationSeconds) * time.Second
	if stay < shortest || stay > longest {
		t.Errorf("the pod tolerates %s for %s, want %s to %s", toleration.Key, stay, shortest, longest)
	}
}

// tolerationFor returns the first toleration that matches, as that is the one which Kubernetes evicts by. It is nil if none does.
func tolerationFor(pod corev1.PodSpec, taint corev1.Taint) *corev1.Toleration {
	const withComparisonOperators = false
	for _, toleration := range pod.Tolerations {
		if toleration.ToleratesTaint(logr.Discard(), &taint, withComparisonOperators) {
			return &toleration
		}
	}
	return nil
}
