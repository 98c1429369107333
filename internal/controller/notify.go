package controller

import (
	"cmp"
	"context"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/controller/metrics"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func (o *operator) setUpNotifications() {
	o.sender = notify.Sender{Secret: o.cluster.CachedSecret, Dial: o.Dial}
	o.notifications = &notify.Queue{Clock: o.Clock, Send: o.send, Sent: o.sent}
}

// notifySettings returns a policy's notify, or nil if the policy has none or is gone.
func (o *operator) notifySettings(policyName string) *v1alpha1.Notify {
	p := o.engine.Load().Policies().Named(policyName)
	if p == nil {
		return nil
	}
	return p.Spec.Notify
}

func (o *operator) notify(policyName string, event notify.Event) {
	if o.notifySettings(policyName) != nil {
		o.notifications.Add(o.life, policyName, event)
	}
}

func (o *operator) notifyOfRecord(before *v1alpha1.NodeCleanupStatus, r *record) {
	if event, ok := notify.Of(before, r, o.Clock.Now()); ok {
		o.notify(r.Status.Policy, event)
	}
}

func (o *operator) send(ctx context.Context, message notify.Message) error {
	settings := o.notifySettings(message.Policy)
	if settings == nil {
		// The policy or its notify was removed while the message waited.
		return nil
	}
	return o.sender.Send(ctx, settings.SecretRef.Name, message)
}

func (o *operator) sent(policyName string, err error, givenUp bool) {
	switch {
	case givenUp:
		o.metrics.Notified(policyName, metrics.NotificationDropped)
	case err != nil:
		o.metrics.Notified(policyName, metrics.NotificationFailed)
	default:
		o.metrics.Notified(policyName, metrics.NotificationSent)
	}
	if err != nil {
		o.log.Info("A notification has failed", "policy", policyName, "cause", err.Error(), "givenUp", givenUp)
	}
	o.policyQueue.Add(policyName)
}

// notifyProblem says why a policy's messages do not arrive, or is empty.
func (o *operator) notifyProblem(ctx context.Context, p *policy.Policy) string {
	if p.Spec.Notify == nil {
		return ""
	}
	_, _, secretErr := o.sender.Receiver(ctx, p.Spec.Notify.SecretRef.Name)
	sendErr := o.notifications.Failure(p.Name)
	if err := cmp.Or(secretErr, sendErr); err != nil {
		return "Notifications fail: " + err.Error()
	}
	return ""
}
