package check

import (
	"context"

	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkNodes(context.Context) error {
	note := c.report.about("Nodes")
	c.noteUnreadableRecords(note)
	var unselected []string
	for _, node := range c.nodes {
		governing, _ := c.policies.Governing(node)
		if governing == nil {
			unselected = append(unselected, node.Name)
		}
	}
	if len(unselected) == 0 {
		note(OK, "A policy selects every Node.")
	} else {
		note(Warning, "No policy selects %s. If that is not meant, widen a nodeSelector or add a policy.", text.List(unselected, 5))
	}
	for _, node := range c.nodes {
		if node.OptOut.Unreadable != "" {
			note(Warning, "%s is opted out for good, as %s. Correct or remove the annotation.", node.Name, node.OptOut.Unreadable)
		}
	}
	return nil
}

func (c *checker) noteUnreadableRecords(note noter) {
	const maxNamed = 10
	messages := policy.UnreadableAmong(c.records, "")
	for _, message := range messages[:min(len(messages), maxNamed)] {
		note(Failed, "%s", message)
	}
	if more := len(messages) - maxNamed; more > 0 {
		note(Failed, "%d more records cannot be read.", more)
	}
}
