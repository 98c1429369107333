package controller

import (
	"cmp"
	"context"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

func (o *operator) setUpNotifications() {
	o.sender = notify.Sender{Secret: o.cluster.CachedSecret, Dial: o.Dial}
	o.notifications = &notify.Queue{Clock: o.Clock, Send: o.send, Sent: o.sent}
}

func (o *operator) notifyOf(policyName string) *v1alpha1.Notify {
	if p := o.engine.Load().Policies().Named(policyName); p != nil {
		return p.Spec.Notify
	}
	return nil
}

func (o *operator) notify(policyName string, event notify.Event) {
	if o.notifyOf(policyName) != nil {
		o.notifications.Add(o.life, policyName, event)
	}
}

func (o *operator) notifyOfRecord(before *v1alpha1.NodeCleanupStatus, r *record) {
	if event, ok := notify.Of(before, r, o.Clock.Now()); ok {
		o.notify(r.Status.Policy, event)
	}
}

func (o *operator) send(ctx context.Context, message notify.Message) error {
	if receiver := o.notifyOf(message.Policy); receiver != nil {
		return o.sender.Send(ctx, receiver.SecretRef.Name, message)
	}
	return nil
}

func (o *operator) sent(policyName string, err error, givenUp bool) {
	o.metrics.Notified(policyName, err != nil, givenUp)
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
	_, _, err := o.sender.Receiver(ctx, p.Spec.Notify.SecretRef.Name)
	if err = cmp.Or(err, o.notifications.Failure(p.Name)); err != nil {
		return "Notifications fail: " + err.Error()
	}
	return ""
}
