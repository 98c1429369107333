package notify

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// Kind is what happened.
type Kind string

// The kinds, in the order in which a message tells of them.
const (
	SourceBlind    Kind = "SourceBlind"
	WrongDelete    Kind = "WrongDelete"
	Stranded       Kind = "Stranded"
	Held           Kind = "Held"
	DeletedByOther Kind = "DeletedByOther"
	Deleted        Kind = "Deleted"
	FailedOver     Kind = "FailedOver"
	Restored       Kind = "Restored"
	Test           Kind = "Test"
)

// Event is one thing that happened.
type Event struct {
	Kind      Kind                `json:"kind"`
	At        time.Time           `json:"at"`
	Node      string              `json:"node,omitempty"`
	Reason    v1alpha1.Reason     `json:"reason,omitempty"`
	Holds     []v1alpha1.Hold     `json:"holds,omitempty"`
	Approvals []v1alpha1.Approval `json:"approvals,omitempty"`
	// Retirement is set if the verdicts rest on a person's word.
	Retirement *v1alpha1.Retirement `json:"retirement,omitempty"`
	Message    string               `json:"message,omitempty"`
}

// Of returns the event in a change to a record, if there is one. It goes by what was stored before, so a restart repeats none.
func Of(before *v1alpha1.NodeCleanupStatus, record *v1alpha1.NodeCleanup, now time.Time) (_ Event, ok bool) {
	status := &record.Status
	event := Event{
		Kind:       kindOf(before, status),
		At:         now.UTC().Truncate(time.Second),
		Node:       record.Spec.NodeName,
		Reason:     status.Reason,
		Holds:      status.Holds,
		Approvals:  record.Spec.Approvals,
		Retirement: lifecycle.WeighedRetirement(record),
		Message:    status.Message,
	}
	if event.Kind == Stranded {
		event.Message = lifecycle.StrandedAdvice(status)
	}
	return event, event.Kind != ""
}

// kindOf is empty for a change that nobody is told of.
func kindOf(before, status *v1alpha1.NodeCleanupStatus) Kind {
	if status.WaitingSince != nil && !wasWaiting(before) {
		return Held
	}
	if lifecycle.TurnedOutWrong(before, status) {
		return WrongDelete
	}
	if lifecycle.BecameStranded(before, status) {
		return Stranded
	}
	if before.Phase == status.Phase || IsRepeatedFailover(before, status) {
		return ""
	}
	switch status.Phase {
	case v1alpha1.PhaseDeleted:
		if status.DeletedByOther {
			return DeletedByOther
		}
		return Deleted
	case v1alpha1.PhaseFailedOver:
		return FailedOver
	case v1alpha1.PhaseRestored:
		return Restored
	default:
		return ""
	}
}

// wasWaiting says whether a person has been asked already, before a source's failure to answer or since.
func wasWaiting(before *v1alpha1.NodeCleanupStatus) bool {
	if before.WaitingSince != nil {
		return true
	}
	return before.Interrupted != nil && before.Interrupted.WaitingSince != nil
}

// IsRepeatedFailover says whether a Node is failed over that already was in the same outage.
func IsRepeatedFailover(before, status *v1alpha1.NodeCleanupStatus) bool {
	return status.Phase == v1alpha1.PhaseFailedOver && before.FailedOverAt != nil
}
