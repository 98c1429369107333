package nodes

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

const (
	taintShutdown    = "node.cloudprovider.kubernetes.io/shutdown"
	taintScalingDown = "ToBeDeletedByClusterAutoscaler"
	// TaintDisrupted is Karpenter's cordon.
	TaintDisrupted = "karpenter.sh/disrupted"
)

// Marks are the changes to a Node that are ours to undo.
type Marks struct {
	Cordon       bool
	OutOfService bool
	Shutdown     bool
}

// Within returns the marks that are in both sets.
func (m Marks) Within(other Marks) Marks {
	return Marks{
		Cordon:       m.Cordon && other.Cordon,
		OutOfService: m.OutOfService && other.OutOfService,
		Shutdown:     m.Shutdown && other.Shutdown,
	}
}

func marksOf(node *corev1.Node) Marks {
	_, cordoned := node.Annotations[v1alpha1.AnnotationCordoned]
	return Marks{
		Cordon:       cordoned,
		OutOfService: hasOurTaint(node, corev1.TaintNodeOutOfService),
		Shutdown:     hasOurTaint(node, taintShutdown),
	}
}

func hasOurTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return isOurTaint(t, key) })
}

func isOurTaint(taint corev1.Taint, key string) bool {
	return taint.Key == key && taint.Value == v1alpha1.TaintValue
}

// IsOutOfService says whether anyone has set the out-of-service taint.
func (n *Node) IsOutOfService() bool {
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService && t.Effect == corev1.TaintEffectNoExecute
	})
}

// Marked returns the Node as SetMarks would leave it. That is n itself if nothing would change.
func (n *Node) Marked(want Marks) *Node {
	// kubectl uncordon leaves our annotation behind, so the marks alone do not show that the cordon is gone.
	needsCordon := want.Cordon && !n.Cordoned
	if want == n.Marks && !needsCordon {
		return n
	}

	object := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: n.Cordoned, Taints: slices.Clone(n.Taints)}}
	if n.Marks.Cordon {
		object.Annotations = map[string]string{v1alpha1.AnnotationCordoned: "true"}
	}
	SetMarks(object, want)

	marked := *n
	marked.Marks = marksOf(object)
	marked.Cordoned = object.Spec.Unschedulable
	marked.Taints = object.Spec.Taints
	marked.ShutDown = hasTaint(object, taintShutdown)
	if marked.Marks == n.Marks && marked.Cordoned == n.Cordoned {
		return n
	}
	return &marked
}

// SetMarks gives the Node exactly those marks of ours. A cordon or taint that
// someone else has set is left as theirs: it is neither claimed nor removed.
func SetMarks(node *corev1.Node, want Marks) {
	if want.Cordon {
		addCordon(node)
	} else {
		removeOurCordon(node)
	}
	if want.OutOfService {
		addTaint(node, corev1.TaintNodeOutOfService, corev1.TaintEffectNoExecute)
	} else {
		removeOurTaint(node, corev1.TaintNodeOutOfService)
	}
	if want.Shutdown {
		addTaint(node, taintShutdown, corev1.TaintEffectNoSchedule)
	} else {
		removeOurTaint(node, taintShutdown)
	}
}

func addCordon(node *corev1.Node) {
	if node.Spec.Unschedulable {
		return
	}
	node.Spec.Unschedulable = true
	if node.Annotations == nil {
		node.Annotations = map[string]string{}
	}
	node.Annotations[v1alpha1.AnnotationCordoned] = "true"
}

func removeOurCordon(node *corev1.Node) {
	if !marksOf(node).Cordon {
		return
	}
	node.Spec.Unschedulable = false
	delete(node.Annotations, v1alpha1.AnnotationCordoned)
}

func addTaint(node *corev1.Node, key string, effect corev1.TaintEffect) {
	taint := corev1.Taint{Key: key, Value: v1alpha1.TaintValue, Effect: effect}
	alreadySet := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	if !alreadySet {
		node.Spec.Taints = append(node.Spec.Taints, taint)
	}
}

func removeOurTaint(node *corev1.Node, key string) {
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return isOurTaint(t, key) })
}

func hasTaint(node *corev1.Node, key string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}
