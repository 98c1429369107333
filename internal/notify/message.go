// Package notify tells a chat tool, or any other receiver of a JSON POST, what the operator has done and what needs a person.
package notify

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Kind is what happened.
type Kind string

// The kinds, in the order in which a message tells of them.
const (
	SourceBlind    Kind = "SourceBlind"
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
	Message   string              `json:"message,omitempty"`
}

// Of returns the event in a change to a record, if there is one. It goes by what was stored before, so a restart repeats none.
func Of(before *v1alpha1.NodeCleanupStatus, record *v1alpha1.NodeCleanup, now time.Time) (_ Event, ok bool) {
	status := &record.Status
	event := Event{At: now.UTC().Truncate(time.Second), Node: record.Spec.NodeName, Reason: status.Reason, Holds: status.Holds, Approvals: record.Spec.Approvals, Message: status.Message}
	switch entered := before.Phase != status.Phase; {
	case status.WaitingSince != nil && !wasWaiting(before):
		event.Kind = Held
	case !entered, IsRepeatedFailover(before, status):
	case status.Phase == v1alpha1.PhaseDeleted && status.DeletedByOther:
		event.Kind = DeletedByOther
	case status.Phase == v1alpha1.PhaseDeleted, status.Phase == v1alpha1.PhaseFailedOver, status.Phase == v1alpha1.PhaseRestored:
		event.Kind = Kind(status.Phase)
	}
	return event, event.Kind != ""
}

// wasWaiting says whether a person has been asked already, before a source's failure to answer or since.
func wasWaiting(before *v1alpha1.NodeCleanupStatus) bool {
	return before.WaitingSince != nil || (before.Interrupted != nil && before.Interrupted.WaitingSince != nil)
}

// IsRepeatedFailover says whether a Node is failed over that already was in the same outage.
func IsRepeatedFailover(before, status *v1alpha1.NodeCleanupStatus) bool {
	return status.Phase == v1alpha1.PhaseFailedOver && before.FailedOverAt != nil
}

// Message is the body of one POST.
type Message struct {
	// Text is for chat tools. The rest has the same facts, unescaped.
	Text   string  `json:"text"`
	Policy string  `json:"policy"`
	Events []Event `json:"events"`
	// LeftOut counts the events that had no room, or that a receiver was down for too long to get.
	LeftOut int `json:"leftOut,omitempty"`
}

// Compose puts the events of one moment in one message.
func Compose(policyName string, events []Event, leftOut int) Message {
	lines := []string{"node-cleanup, policy " + inert(policyName) + ":"}
	for _, part := range []struct {
		kind Kind
		says string
	}{
		{SourceBlind, "A source is blind, so no Node is deleted on its absence"}, {Held, "Waiting for a person"}, {DeletedByOther, "Deleted by someone else"},
		{Deleted, "Deleted"}, {FailedOver, "Failed over"}, {Restored, "Restored"}, {Test, "This is a test message"},
	} {
		of := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Kind != part.kind })
		if len(of) > 0 {
			lines = append(lines, describe(part.says, of)...)
		}
		if len(of) > 0 && part.kind == Held {
			lines = append(lines, "To review them, run: `"+policy.ReviewCommand(policyName)+"`")
		}
	}
	if leftOut > 0 {
		lines = append(lines, fmt.Sprintf("%d more events are left out.", leftOut))
	}
	return Message{Text: strings.Join(lines, "\n"), Policy: policyName, Events: events, LeftOut: leftOut}
}

// describe names the first few Nodes, and quotes what is said of the first.
func describe(says string, events []Event) []string {
	var names []string
	for _, event := range events {
		if event.Node != "" {
			names = append(names, inert(event.Node))
		}
	}
	lines, first := []string{says + "."}, events[0]
	if len(names) > 0 {
		lines[0] = fmt.Sprintf("%s (%d): %s", says, len(names), text.List(names, 10))
	}
	if summary, _, _ := strings.Cut(first.Message, "\n"); summary != "" {
		lines = append(lines, inert(summary))
	}
	if last := len(first.Approvals) - 1; last >= 0 {
		lines = append(lines, inert(lifecycle.DescribeApproval(first.Approvals[last])))
	}
	return lines
}

// Chat tools differ in what they escape, so the characters of markup are swapped for look-alikes. An unseen word joiner breaks up links.
var defuse = strings.NewReplacer("`", "'", "<", "\u2039", ">", "\u203a", "&", "\uff06", "@", "\uff20", ":", ":\u2060", ".", ".\u2060", "#", "#\u2060")

// inert returns text from outside as a span of code that mentions nobody and links nowhere.
func inert(outside string) string {
	return "`" + defuse.Replace(text.Clip(text.Line(outside), 300)) + "`"
}
