package controller

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// announceReadiness logs and raises an event when the Ready condition has a new reason.
func (o *operator) announceReadiness(before v1alpha1.NodeCleanupPolicyStatus, object *v1alpha1.NodeCleanupPolicy) {
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if ready.Status == metav1.ConditionUnknown {
		return
	}
	previous := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionReady)
	if previous != nil && previous.Reason == ready.Reason {
		return
	}
	eventType := corev1.EventTypeNormal
	if ready.Status == metav1.ConditionFalse {
		eventType = corev1.EventTypeWarning
	}
	o.log.Info(ready.Message, "policy", object.Name, "ready", ready.Status, "reason", ready.Reason)
	o.event(object, eventType, ready.Reason, ready.Message)
}
