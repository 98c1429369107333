package controller

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/controller/metrics"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/outlook"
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

// resumeNotifications queues what needs a person and was never told, for each policy that has notify and is new to this leader.
func (o *operator) resumeNotifications(objects []v1alpha1.NodeCleanupPolicy) {
	notifying := map[any]bool{}
	for i := range objects {
		object := &objects[i]
		if object.Spec.Notify == nil {
			continue
		}
		notifying[object.Name] = true
		if _, known := o.alarms.Load(object.Name); !known {
			o.queueUntold(object)
			o.alarms.Store(object.Name, notify.NewAlarms(object.Status))
		}
	}
	for name := range o.alarms.Range {
		if !notifying[name] {
			o.alarms.Delete(name)
		}
	}
}

func (o *operator) queueUntold(object *v1alpha1.NodeCleanupPolicy) {
	toldUntil := notify.ToldUntil(object.Status)
	o.notifications.NoteTold(object.Name, toldUntil)
	for r := range o.cluster.EachRecord() {
		if r.Status.Policy != object.Name {
			continue
		}
		for _, event := range notify.Untold(r, toldUntil, o.Clock.Now()) {
			o.notify(object.Name, event)
		}
	}
}

// raiseAlarms queues the events about a whole policy, and puts in its next status how far the receiver has been told.
// It returns when to look again, or zero. failure is nil unless the policy has a mass failure.
func (o *operator) raiseAlarms(p *policy.Policy, status *v1alpha1.NodeCleanupPolicyStatus, failure *outlook.Group) time.Time {
	alarms, notifying := o.alarms.Load(p.Name)
	if !notifying {
		return time.Time{}
	}
	raised := alarms.(*notify.Alarms).Raise(p, *status, failure, o.Clock.Now())
	for _, event := range raised.Events {
		o.notify(p.Name, event)
	}
	o.notifications.NoteTold(p.Name, raised.AlreadyTold)
	status.NotifiedUntil = nil
	if toldUntil := o.notifications.ToldUntil(p.Name); !toldUntil.IsZero() {
		status.NotifiedUntil = new(metav1.NewMicroTime(toldUntil.Truncate(time.Microsecond)))
	}
	return raised.WakeAt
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
	return o.sender.Send(ctx, *settings, message)
}

func (o *operator) sent(policyName string, err error, dropped bool) {
	switch {
	case dropped:
		o.metrics.Notified(policyName, metrics.NotificationDropped)
	case err != nil:
		o.metrics.Notified(policyName, metrics.NotificationFailed)
	default:
		o.metrics.Notified(policyName, metrics.NotificationSent)
	}
	if err != nil {
		o.log.Info("A notification has failed", "policy", policyName, "cause", err.Error(), "dropped", dropped)
	}
	o.policyQueue.Add(policyName)
}

// notifyProblem says why a policy's messages do not arrive, or is empty.
func (o *operator) notifyProblem(ctx context.Context, p *policy.Policy) string {
	if p.Spec.Notify == nil {
		return ""
	}
	secretErr := o.sender.CheckSecret(ctx, p.Spec.Notify.SecretRef.Name)
	sendErr := o.notifications.Failure(p.Name)
	if err := cmp.Or(secretErr, sendErr); err != nil {
		return "Notifications fail: " + err.Error()
	}
	return ""
}
