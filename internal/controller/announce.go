package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// longestNote is the API server's limit for an event's text.
const longestNote = 1024

// warnings are the reasons that call for a person.
var warnings = []v1alpha1.Reason{
	v1alpha1.ReasonSourceUnknown, v1alpha1.ReasonNoSource, v1alpha1.ReasonVerdictRefuted, v1alpha1.ReasonStaleProviderID,
	v1alpha1.ReasonLeaseRenewing, v1alpha1.ReasonFinalizerPending, v1alpha1.ReasonMachineReturned, v1alpha1.ReasonDeletedByOther,
}

// sourceErrors keeps one failure of a source, which all of a policy's suspects run into, to one log line an hour.
type sourceErrors struct {
	mu   sync.Mutex
	last map[string]loggedError
}

type loggedError struct {
	message string
	at      time.Time
}

func (t *sourceErrors) repeats(policyName, message string, now time.Time) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := t.last[policyName]; now.Sub(last.at) < time.Hour && text.SameGist(last.message, message) {
		return true
	}
	if t.last == nil {
		t.last = map[string]loggedError{}
	}
	t.last[policyName] = loggedError{message, now}
	return false
}

func (o *operator) event(about runtime.Object, eventType, reason, note string) {
	o.recorder.Eventf(about, nil, eventType, reason, reason, "%s", text.Clip(note, longestNote))
}

func nodeRef(key nodes.Key) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: key.Name, UID: key.UID}
}

// announce logs, counts and raises an event for a change of phase, reason or holds, and for nothing else.
func (o *operator) announce(ctx context.Context, before *v1alpha1.NodeCleanupStatus, r *record) {
	status := &r.Status
	if status.Phase != v1alpha1.PhaseRestored {
		o.notifyOfRecord(before, r)
	}
	if before.Phase == status.Phase && before.Reason == status.Reason && slices.Equal(before.Holds, status.Holds) {
		return
	}
	if status.Reason == v1alpha1.ReasonNotAskedYet && before.Confirmations == 0 {
		return
	}
	logger := log.FromContext(ctx)
	if status.Reason == v1alpha1.ReasonSourceUnknown && o.sourceErrors.repeats(status.Policy, status.Message, o.Clock.Now()) {
		logger = logger.V(1)
	}
	logger.Info(status.Message, "phase", status.Phase, "reason", status.Reason, "policy", status.Policy)

	node, entered := nodeRef(nodes.KeyOf(r)), before.Phase != status.Phase
	if entered && status.Phase == v1alpha1.PhaseDeleted && !status.DeletedByOther {
		o.metrics.Deleted(status)
	}
	if entered && status.Phase == v1alpha1.PhaseFailedOver && !notify.IsRepeatedFailover(before, status) {
		o.metrics.FailedOver(status)
	}
	if status.Reason == v1alpha1.ReasonMachineReturned || status.Reason == v1alpha1.ReasonDeletedByOther {
		o.metrics.Returned(status)
	}
	switch {
	case status.Phase == v1alpha1.PhaseRestored, slices.Contains(announcedElsewhere, status.Reason):
		// These have announcements of their own.
	case status.Phase == v1alpha1.PhaseDraining && entered && status.Drain.EvictedAt != nil && status.Drain.EvictedAt.Equal(&status.Drain.StartedAt) && *status.Drain.Attachments == 0:
		// There is nothing to drain, and the delete's event follows at once.
	case slices.Contains(warnings, status.Reason):
		o.event(node, corev1.EventTypeWarning, string(status.Reason), status.Message)
	case status.Phase == v1alpha1.PhaseHeld, entered && status.Phase == v1alpha1.PhaseFailedOver:
		o.event(node, corev1.EventTypeWarning, string(status.Phase), status.Message)
	case entered && status.Phase != v1alpha1.PhaseWatching && !status.DeletedByOther:
		o.event(node, corev1.EventTypeNormal, string(status.Phase), status.Message)
	default:
		o.event(node, corev1.EventTypeNormal, string(status.Reason), status.Message)
	}
}

// announceEvent reports what no record shows.
func (o *operator) announceEvent(key nodes.Key, eventType, reason, note string) {
	o.log.Info(note, "node", key.Name, "reason", reason)
	o.event(nodeRef(key), eventType, reason, note)
}

func isUnreadable(r *record) bool {
	return r != nil && r.Status.Reason == v1alpha1.ReasonUnreadable
}

func (o *operator) announceUnreadable(r *record) {
	o.announceEvent(nodes.KeyOf(r), corev1.EventTypeWarning, string(v1alpha1.ReasonUnreadable), r.Status.Message)
}

// announceApproval follows an edit of a record's spec.
func (o *operator) announceApproval(old, current *record) {
	lifted := slices.DeleteFunc(slices.Clone(current.Spec.ApprovedHolds), func(hold v1alpha1.Hold) bool { return slices.Contains(old.Spec.ApprovedHolds, hold) })
	approval := v1alpha1.Approval{By: "Someone whom only the API server's audit log names", Holds: lifted}
	if all := current.Spec.Approvals; len(all) > 0 && !equality.Semantic.DeepEqual(all, old.Spec.Approvals) {
		approval = all[len(all)-1]
	}
	if len(lifted) > 0 {
		o.announceEvent(nodes.KeyOf(current), corev1.EventTypeNormal, "Approved", lifecycle.DescribeApproval(approval))
	}
}

func (o *operator) announceRestore(before *v1alpha1.NodeCleanupStatus, r *record) {
	o.notifyOfRecord(before, r)
	o.metrics.Restored(&r.Status)
	key := nodes.KeyOf(r)
	if restored := o.cluster.Node(key.Name); restored != nil {
		key = restored.Key()
	}
	o.event(nodeRef(key), corev1.EventTypeNormal, string(v1alpha1.ReasonRestored), r.Status.Message)
}

func (o *operator) announcePolicy(before v1alpha1.NodeCleanupPolicyStatus, object *v1alpha1.NodeCleanupPolicy) {
	// Only a source that has seen again is blind anew: a restart passes through a pending survey.
	trusted := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionSourcesTrusted)
	if meta.IsStatusConditionFalse(before.Conditions, v1alpha1.ConditionSourcesTrusted) {
		o.toldBlind.Store(object.Name, true)
	}
	switch trusted.Status {
	case metav1.ConditionTrue:
		o.toldBlind.Delete(object.Name)
	case metav1.ConditionFalse:
		if _, told := o.toldBlind.LoadOrStore(object.Name, true); !told {
			o.notify(object.Name, notify.Event{Kind: notify.SourceBlind, At: trusted.LastTransitionTime.UTC(), Reason: v1alpha1.ReasonSourceBlind, Message: trusted.Message})
		}
	}
	was, is := meta.FindStatusCondition(before.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	if is.Status == metav1.ConditionUnknown || was != nil && was.Reason == is.Reason {
		return
	}
	eventType := corev1.EventTypeNormal
	if is.Status == metav1.ConditionFalse {
		eventType = corev1.EventTypeWarning
	}
	o.log.Info(is.Message, "policy", object.Name, "ready", is.Status, "reason", is.Reason)
	o.event(object, eventType, is.Reason, is.Message)
}

var announcedElsewhere = []v1alpha1.Reason{v1alpha1.ReasonMachineReplaced, v1alpha1.ReasonWriteFailed, v1alpha1.ReasonReadFailed}
