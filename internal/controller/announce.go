package controller

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/notify"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxNoteLength is the API server's limit for an event's text.
const maxNoteLength = 1024

// warningReasons are the reasons that call for a person.
var warningReasons = []v1alpha1.Reason{
	v1alpha1.ReasonSourceUnknown,
	v1alpha1.ReasonNoSource,
	v1alpha1.ReasonVerdictRefuted,
	v1alpha1.ReasonStaleProviderID,
	v1alpha1.ReasonLeaseRenewing,
	v1alpha1.ReasonAgentReporting,
	v1alpha1.ReasonFinalizerPending,
	v1alpha1.ReasonMachineReturned,
	v1alpha1.ReasonDeletedByOther,
	v1alpha1.ReasonRejoined,
}

// announcedElsewhere are the reasons for which the engine raises an event of its own.
var announcedElsewhere = []v1alpha1.Reason{
	v1alpha1.ReasonMachineReplaced,
	v1alpha1.ReasonWriteFailed,
	v1alpha1.ReasonReadFailed,
}

func (o *operator) event(about runtime.Object, eventType, reason, note string) {
	o.recorder.Eventf(about, nil, eventType, reason, reason, "%s", text.Clip(note, maxNoteLength))
}

func nodeRef(key nodes.Key) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: key.Name, UID: key.UID}
}

// announce logs, counts and raises an event for a change of phase, reason or holds, and for nothing else.
func (o *operator) announce(ctx context.Context, before *v1alpha1.NodeCleanupStatus, r *record) {
	status := &r.Status
	// announceRestore sends the message about a restore.
	if status.Phase != v1alpha1.PhaseRestored {
		o.notifyOfRecord(before, r)
	}
	if lifecycle.TurnedOutWrong(before, status) {
		o.metrics.Returned(status)
	}
	if lifecycle.BecameStranded(before, status) {
		o.announceEvent(nodes.KeyOf(r), corev1.EventTypeWarning, "PodsStranded", lifecycle.StrandedAdvice(status))
	}
	if !isNews(before, status) {
		return
	}
	o.logChange(ctx, status)
	o.countChange(before, status)
	if deservesEvent(before, status) {
		eventType, reason := classifyEvent(before, status)
		o.event(o.subjectOf(r), eventType, reason, status.Message)
	}
}

// subjectOf returns the Node that an event about a record belongs on.
// A Node that is back has a new UID, and kubectl describe shows only the events that name that one.
func (o *operator) subjectOf(r *record) *corev1.ObjectReference {
	key := nodes.KeyOf(r)
	isBack := r.Status.Phase == v1alpha1.PhaseRestored || r.Status.Reason == v1alpha1.ReasonRejoined
	if current := o.cluster.Node(key.Name); current != nil && isBack {
		key = current.Key()
	}
	return nodeRef(key)
}

// isNews says whether a record's new status tells the user something that the last one did not.
func isNews(before, status *v1alpha1.NodeCleanupStatus) bool {
	// The sources are about to answer, and no count was lost.
	if status.Reason == v1alpha1.ReasonNotAskedYet && before.Confirmations == 0 {
		return false
	}
	return before.Phase != status.Phase || before.Reason != status.Reason || !slices.Equal(before.Holds, status.Holds)
}

func (o *operator) logChange(ctx context.Context, status *v1alpha1.NodeCleanupStatus) {
	logger := log.FromContext(ctx)
	if status.Reason == v1alpha1.ReasonSourceUnknown && o.sourceErrors.repeats(status.Policy, status.Message, o.Clock.Now()) {
		logger = logger.V(1)
	}
	logger.Info(status.Message, "phase", status.Phase, "reason", status.Reason, "policy", status.Policy)
}

func (o *operator) countChange(before, status *v1alpha1.NodeCleanupStatus) {
	if entered(v1alpha1.PhaseDeleted, before, status) && !status.DeletedByOther {
		o.metrics.Deleted(status)
	}
	if entered(v1alpha1.PhaseFailedOver, before, status) && !notify.IsRepeatedFailover(before, status) {
		o.metrics.FailedOver(status)
	}
}

// entered says whether the record is in that phase now, and was in another before.
func entered(phase v1alpha1.Phase, before, status *v1alpha1.NodeCleanupStatus) bool {
	return status.Phase == phase && before.Phase != phase
}

func deservesEvent(before, status *v1alpha1.NodeCleanupStatus) bool {
	// announceRestore raises the event of a restore, on the new Node.
	if status.Phase == v1alpha1.PhaseRestored {
		return false
	}
	if slices.Contains(announcedElsewhere, status.Reason) {
		return false
	}
	// The delete's event follows an empty drain at once.
	if entered(v1alpha1.PhaseDraining, before, status) && hasNothingToDrain(status) {
		return false
	}
	return true
}

// hasNothingToDrain says whether the evictions ended as the drain began, with no volume attached.
func hasNothingToDrain(status *v1alpha1.NodeCleanupStatus) bool {
	drain := status.Drain
	if drain.EvictedAt == nil || !drain.EvictedAt.Equal(&drain.StartedAt) {
		return false
	}
	return *drain.Attachments == 0
}

// classifyEvent returns the type and the reason of the event about a record's change.
func classifyEvent(before, status *v1alpha1.NodeCleanupStatus) (eventType, reason string) {
	newPhase := before.Phase != status.Phase
	switch {
	case slices.Contains(warningReasons, status.Reason):
		return corev1.EventTypeWarning, string(status.Reason)
	case status.Phase == v1alpha1.PhaseHeld, entered(v1alpha1.PhaseFailedOver, before, status):
		return corev1.EventTypeWarning, string(status.Phase)
	case newPhase && status.Phase != v1alpha1.PhaseWatching && !status.DeletedByOther:
		return corev1.EventTypeNormal, string(status.Phase)
	default:
		return corev1.EventTypeNormal, string(status.Reason)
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
	var lifted []v1alpha1.Hold
	for _, hold := range current.Spec.ApprovedHolds {
		if !slices.Contains(old.Spec.ApprovedHolds, hold) {
			lifted = append(lifted, hold)
		}
	}
	if len(lifted) == 0 {
		return
	}

	// The approve command adds an entry that names the user. A plain kubectl patch adds none.
	approval := v1alpha1.Approval{By: "Someone whom only the API server's audit log names", Holds: lifted}
	approvals := current.Spec.Approvals
	if len(approvals) > 0 && !equality.Semantic.DeepEqual(approvals, old.Spec.Approvals) {
		approval = approvals[len(approvals)-1]
	}
	o.announceEvent(nodes.KeyOf(current), corev1.EventTypeNormal, "Approved", lifecycle.DescribeApproval(approval))
}

// announceRetirement follows any change to a record. Either state may be nil.
func (o *operator) announceRetirement(old, current *record) {
	if current == nil || current.Spec.Retirement == nil {
		return
	}
	if old == nil || !equality.Semantic.DeepEqual(old.Spec.Retirement, current.Spec.Retirement) {
		o.announceEvent(nodes.KeyOf(current), corev1.EventTypeNormal, "RetirementRequested", lifecycle.DescribeRetirement(current.Spec.Retirement))
	}
}

func (o *operator) announceRestore(before *v1alpha1.NodeCleanupStatus, r *record) {
	o.notifyOfRecord(before, r)
	o.metrics.Restored(&r.Status)
	o.event(o.subjectOf(r), corev1.EventTypeNormal, string(v1alpha1.ReasonRestored), r.Status.Message)
}
