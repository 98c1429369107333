package controller

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
)

// announcePolicy reports what a policy's new status has changed.
func (o *operator) announcePolicy(before v1alpha1.NodeCleanupPolicyStatus, object *v1alpha1.NodeCleanupPolicy) {
	o.notifyOfBlindSource(before, object)
	o.announceReadiness(before, object)
}

// notifyOfBlindSource sends one message when a source turns blind, and the next only after the source has been trusted again.
// The condition's last status cannot tell that, because a restart takes the condition through Unknown while the survey is pending.
func (o *operator) notifyOfBlindSource(before v1alpha1.NodeCleanupPolicyStatus, object *v1alpha1.NodeCleanupPolicy) {
	if meta.IsStatusConditionFalse(before.Conditions, v1alpha1.ConditionSourcesTrusted) {
		o.toldBlind.Store(object.Name, true)
	}
	trusted := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSourcesTrusted)
	switch trusted.Status {
	case metav1.ConditionTrue:
		o.toldBlind.Delete(object.Name)
	case metav1.ConditionFalse:
		_, told := o.toldBlind.LoadOrStore(object.Name, true)
		if told {
			return
		}
		o.notify(object.Name, notify.Event{
			Kind:    notify.SourceBlind,
			At:      trusted.LastTransitionTime.UTC(),
			Reason:  v1alpha1.ReasonSourceBlind,
			Message: trusted.Message,
		})
	}
}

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
