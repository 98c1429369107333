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

// Message is the body of one POST.
type Message struct {
	// Text is for chat tools. The rest has the same facts, unescaped.
	Text   string  `json:"text"`
	Policy string  `json:"policy"`
	Events []Event `json:"events"`
	// LeftOut counts the events that had no room, or that a receiver was down for too long to get.
	LeftOut int `json:"leftOut,omitempty"`
}

// sections are the parts of a message's text, in their order.
var sections = []struct {
	kind    Kind
	heading string
}{
	{SourceBlind, "A source is blind, so no Node is deleted on its absence"},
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
	lines := []string{"node-cleanup, policy " + inert(policyName) + ":"}
	for _, section := range sections {
		ofKind := byKind[section.kind]
		if len(ofKind) == 0 {
			continue
		}
		lines = append(lines, describe(section.heading, ofKind)...)
		if section.kind == Held {
			lines = append(lines, "To review them, run: `"+policy.ReviewCommand(policyName)+"`")
		}
	}
	if leftOut > 0 {
		lines = append(lines, fmt.Sprintf("%d more events are left out.", leftOut))
	}
	return Message{Text: strings.Join(lines, "\n"), Policy: policyName, Events: events, LeftOut: leftOut}
}

// describe names the first few Nodes, and quotes what is said of the first.
func describe(heading string, events []Event) []string {
	var names []string
	for _, event := range events {
		if event.Node != "" {
			names = append(names, inert(event.Node))
		}
	}
	title := heading + "."
	if len(names) > 0 {
		title = fmt.Sprintf("%s (%d): %s", heading, len(names), text.List(names, 10))
	}
	lines := []string{title}

	first := events[0]
	summary, _, _ := strings.Cut(first.Message, "\n")
	if summary != "" {
		lines = append(lines, inert(summary))
	}
	if len(first.Approvals) > 0 {
		latest := first.Approvals[len(first.Approvals)-1]
		lines = append(lines, inert(lifecycle.DescribeApproval(latest)))
	}
	return append(lines, describeRetirements(events)...)
}

// describeRetirements has a line for each person who retired any of the Nodes.
func describeRetirements(events []Event) []string {
	retiredBy := map[string][]string{}
	for _, event := range events {
		if event.Retirement != nil {
			retiredBy[event.Retirement.By] = append(retiredBy[event.Retirement.By], inert(event.Node))
		}
	}
	var lines []string
	for _, user := range slices.Sorted(maps.Keys(retiredBy)) {
		lines = append(lines, fmt.Sprintf("Retired by %s: %s", inert(user), text.List(retiredBy[user], 10)))
	}
	return lines
}

// Chat tools differ in what they escape, so the characters of markup are swapped for look-alikes. An unseen word joiner breaks up links.
var defuse = strings.NewReplacer(
	"`", "'",
	"<", "\u2039",
	">", "\u203a",
	"&", "\uff06",
	"@", "\uff20",
	":", ":\u2060",
	".", ".\u2060",
	"#", "#\u2060",
)

// inert returns text from outside as a span of code that mentions nobody and links nowhere.
func inert(outside string) string {
	return "`" + defuse.Replace(text.Clip(text.Line(outside), 300)) + "`"
}
