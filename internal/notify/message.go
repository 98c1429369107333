// Package notify tells a chat tool, or any other receiver of a JSON POST, what the operator has done and what needs a person.
package notify

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// Up to maxQuoted events of one kind each get their own words. More are listed by their reasons.
	maxQuoted = 5
	maxNamed  = 10
	// maxQuotedLines is for the events whose message has a line for each step or pod.
	maxQuotedLines = 6
)

// Message is what one POST tells. It is also the body, in the format JSON.
type Message struct {
	// Text is for a person. The rest has the same facts, unescaped.
	Text   string  `json:"text"`
	Policy string  `json:"policy"`
	Events []Event `json:"events"`
	// LeftOut counts the events that had no room, or that a receiver was down for too long to get. None of them needed a person.
	LeftOut int `json:"leftOut,omitempty"`

	lines []line
}

// sections are the parts of a message's text, in their order.
var sections = []struct {
	kind    Kind
	heading string
}{
	{MassFailure, "Many Nodes have failed together"},
	{SourceBlind, "A source misses a live Node, so no Node is deleted on its word"},
	{SourceFailing, "A source keeps failing, and the Nodes that it cannot tell about are kept"},
	{WrongDelete, "Deleted although the machine was not gone"},
	{Stranded, "Deleted, with pods that cannot start elsewhere"},
	{Held, "Waiting for a person"},
	{DeletedByOther, "Deleted by someone else"},
	{Deleted, "Deleted"},
	{FailedOver, "Failed over"},
	{Restored, "Restored"},
	{Test, "This is a test message"},
}

// Compose puts the events of one moment in one message.
func Compose(policyName string, events []Event, leftOut int) Message {
	byKind := map[Kind][]Event{}
	for _, event := range events {
		byKind[event.Kind] = append(byKind[event.Kind], event)
	}
	lines := []line{{own("node-cleanup, policy "), quoted(policyName), own(":")}}
	for _, section := range sections {
		if ofKind := byKind[section.kind]; len(ofKind) > 0 {
			lines = slices.Concat(lines, describe(section.heading, ofKind), adviceFor(section.kind, policyName))
		}
	}
	if leftOut > 0 {
		lines = append(lines, line{own(fmt.Sprintf("Left out, as they need nobody: %s.", text.Count(leftOut, "other event")))})
	}
	return Message{Text: joinLines(lines, line.markdown), Policy: policyName, Events: events, LeftOut: leftOut, lines: lines}
}

func adviceFor(kind Kind, policyName string) []line {
	switch kind {
	case MassFailure:
		return []line{
			{own("For the choices, run: "), quoted("kubectl node-cleanup status")},
			{own("To stop all deletes, run: "), quoted(policy.PauseCommand(policyName))},
		}
	case Held:
		return []line{{own("To review them, run: "), quoted(policy.ReviewCommand(policyName))}}
	case SourceBlind, SourceFailing:
		return []line{{own("To find the cause, run: "), quoted("kubectl node-cleanup check")}}
	}
	return nil
}

// describe gives each Node its own reason.
func describe(heading string, events []Event) []line {
	var lines []line
	switch {
	case events[0].Node == "":
		lines = append([]line{{own(heading + ".")}}, quote(events[0])...)
	case len(events) == 1:
		lines = append([]line{listOf(heading+" (1)", events)}, quote(events[0])...)
	case len(events) <= maxQuoted:
		lines = append([]line{listOf(fmt.Sprintf("%s (%d)", heading, len(events)), events)}, quoteEach(events)...)
	default:
		lines = append([]line{{own(fmt.Sprintf("%s (%d):", heading, len(events)))}}, listByReason(events)...)
	}
	return slices.Concat(lines, describeApprovals(events), describeRetirements(events))
}

// quote returns what is said of an event. A record's first line has the fact and what happens next.
func quote(event Event) []line {
	limit := 1
	if event.Kind == MassFailure || event.Kind == Stranded {
		limit = maxQuotedLines
	}
	var lines []line
	for said := range strings.Lines(event.Message) {
		if len(lines) < limit {
			lines = append(lines, line{quoted(said)})
		}
	}
	return lines
}

func quoteEach(events []Event) []line {
	var lines []line
	for _, event := range events {
		for _, said := range quote(event) {
			lines = append(lines, append(line{quoted(event.Node), own(": ")}, said...))
		}
	}
	return lines
}

func listByReason(events []Event) []line {
	return listBy(events, func(event Event) string {
		if len(event.Holds) > 0 {
			return text.Join(event.Holds)
		}
		return string(event.Reason)
	})
}

func describeApprovals(events []Event) []line {
	return listBy(events, func(event Event) string {
		if len(event.Approvals) == 0 {
			return ""
		}
		return lifecycle.DescribeApproval(event.Approvals[len(event.Approvals)-1])
	})
}

func describeRetirements(events []Event) []line {
	return listBy(events, func(event Event) string {
		if event.Retirement == nil {
			return ""
		}
		return "Retired by " + event.Retirement.By
	})
}

// listBy has a line for each of the words that fit some of the events, with their Nodes.
func listBy(events []Event, wordsFor func(Event) string) []line {
	byWords := map[string][]Event{}
	for _, event := range events {
		if words := wordsFor(event); words != "" {
			byWords[words] = append(byWords[words], event)
		}
	}
	var lines []line
	for _, words := range slices.Sorted(maps.Keys(byWords)) {
		lines = append(lines, append(line{quoted(words)}, listOf("", byWords[words])...))
	}
	return lines
}

// listOf names the first few of the events' Nodes, after a title.
func listOf(title string, events []Event) line {
	list := line{own(title + ": ")}
	for i, event := range events {
		if i == maxNamed {
			return append(list, own(fmt.Sprintf(" and %d more", len(events)-maxNamed)))
		}
		if i > 0 {
			list = append(list, own(", "))
		}
		list = append(list, quoted(event.Node))
	}
	return list
}
