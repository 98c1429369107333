package notify

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Kind is what happened.
type Kind string

// The kinds, in the order in which a message tells of them.
const (
	MassFailure    Kind = "MassFailure"
	SourceBlind    Kind = "SourceBlind"
	SourceFailing  Kind = "SourceFailing"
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
	// Nodes counts those of a mass failure. EarliestDeletion is the soonest that one of them goes, if any does.
	Nodes            int       `json:"nodes,omitempty"`
	EarliestDeletion time.Time `json:"earliestDeletion,omitzero"`

	// neededSince is set if the event needs a person. It is the time that the cluster stores for the cause, so it outlives a restart.
	neededSince time.Time
	// recordName tells two Nodes of one name apart, such as a deleted Node and the one restored from it.
	recordName string
}

func (e Event) needsAPerson() bool { return !e.neededSince.IsZero() }

// replaces says whether an event is newer word on the same matter as an older one.
func (e Event) replaces(older *Event) bool {
	return e.Kind == older.Kind && e.Node == older.Node && e.recordName == older.recordName
}

// brief is for a receiver that finds even one whole event too large.
func (e Event) brief() Event {
	const maxLength = 200
	e.Message = text.Clip(text.FirstLine(e.Message), maxLength)
	e.Approvals = nil
	e.Retirement = nil
	return e
}

// Of returns the event in a change to a record, if there is one. It goes by what was stored before, so a restart repeats none.
func Of(before *v1alpha1.NodeCleanupStatus, record *v1alpha1.NodeCleanup, now time.Time) (_ Event, ok bool) {
	kind := kindOf(before, &record.Status)
	return eventAbout(record, kind, now), kind != ""
}

// Untold returns what a record needs a person for, as far as that came after the time up to which the receiver was told.
func Untold(record *v1alpha1.NodeCleanup, toldUntil, now time.Time) []Event {
	var events []Event
	for _, kind := range []Kind{WrongDelete, Stranded, Held} {
		since := neededSince(&record.Status, kind)
		wasPutRightLongAgo := kind == WrongDelete && !lifecycle.IsFreshWrongDelete(&record.Status, now)
		if since != nil && since.After(toldUntil) && !wasPutRightLongAgo {
			events = append(events, eventAbout(record, kind, since.Time))
		}
	}
	return events
}

func eventAbout(record *v1alpha1.NodeCleanup, kind Kind, at time.Time) Event {
	status := &record.Status
	event := Event{
		Kind:       kind,
		At:         at.UTC().Truncate(time.Second),
		Node:       record.Spec.NodeName,
		Reason:     status.Reason,
		Holds:      status.Holds,
		Approvals:  lifecycle.ApprovalsInForce(record),
		Retirement: lifecycle.WeighedRetirement(record),
		Message:    status.Message,
		recordName: record.Name,
	}
	if kind == Stranded {
		event.Message = lifecycle.StrandedAdvice(status)
	}
	if since := neededSince(status, kind); since != nil {
		event.neededSince = since.Time
	}
	return event
}

// neededSince is nil unless the record needs a person for that kind of event.
func neededSince(status *v1alpha1.NodeCleanupStatus, kind Kind) *metav1.MicroTime {
	switch {
	case kind == WrongDelete:
		return status.ReturnedAt
	case kind == Stranded:
		return status.StrandedSince
	case kind == Held && status.Interrupted != nil:
		return status.Interrupted.WaitingSince
	case kind == Held:
		return status.WaitingSince
	}
	return nil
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
