package testbed

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// These are what an administrator gives a Node after it has registered, so its kubelet cannot bring them back.
const (
	dedicatedLabel      = "example.com/team"
	dedicatedAnnotation = "example.com/rack"
)

// DedicatedTaint is the taint that Dedicate sets.
var DedicatedTaint = corev1.Taint{Key: "example.com/gpu", Value: "h100", Effect: corev1.TaintEffectNoSchedule}

// Dedicate gives the member's Node a label, an annotation and a taint, as an administrator does.
func (m *Member) Dedicate() *Member {
	m.t.Helper()
	m.EditNode(func(node *corev1.Node) {
		node.Labels[dedicatedLabel] = "blue"
		node.Annotations[dedicatedAnnotation] = "r7"
		node.Spec.Taints = append(node.Spec.Taints, DedicatedTaint)
	})
	return m
}

// Cordon cordons the member's Node, as an administrator does.
func (m *Member) Cordon() *Member {
	m.t.Helper()
	m.EditNode(func(node *corev1.Node) { node.Spec.Unschedulable = true })
	return m
}

// ExpectDedicated checks that the Node of the member's name has all that Dedicate gives.
func (m *Member) ExpectDedicated() {
	m.t.Helper()
	node, err := m.Current()
	Must(m.t, err)
	hasMetadata := node.Labels[dedicatedLabel] == "blue" && node.Annotations[dedicatedAnnotation] == "r7"
	if !hasMetadata || !slices.Contains(node.Spec.Taints, DedicatedTaint) {
		m.t.Errorf("%s lacks some of what it was given: it has %v, %v and %v", m.Name, node.Labels, node.Annotations, node.Spec.Taints)
	}
}

// ExpectPlain checks that the Node of the member's name has nothing of what Dedicate and Cordon give.
func (m *Member) ExpectPlain() {
	m.t.Helper()
	node, err := m.Current()
	Must(m.t, err)
	hasMetadata := node.Labels[dedicatedLabel] != "" || node.Annotations[dedicatedAnnotation] != ""
	if hasMetadata || node.Spec.Unschedulable || slices.Contains(node.Spec.Taints, DedicatedTaint) {
		m.t.Errorf("%s has some of what another Node was given: it has %v, %v and %+v", m.Name, node.Labels, node.Annotations, node.Spec)
	}
}
