package check

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// checkMarks names the Nodes that have come back and still have our marks, as they do while the operator is down.
func (c *checker) checkMarks(context.Context) error {
	var marked []string
	for _, node := range c.nodes {
		if node.IsReady() && node.Marks != (nodes.Marks{}) {
			marked = append(marked, node.Name)
		}
	}
	if len(marked) == 0 {
		return nil
	}
	// The command names each Node, because --all would also end the failovers of machines that are still off.
	note := c.report.about("Nodes")
	note(Warning, "A cordon or taint of node-cleanup's keeps pods off Nodes that are Ready: %s. "+
		"A running operator removes it within two minutes. To remove it now, run: kubectl node-cleanup release %s",
		text.List(marked, 5), strings.Join(marked, " "))
	return nil
}

// checkMarksLeftByAnUninstall is checkMarks for a cluster that lacks the CRDs.
func (c *checker) checkMarksLeftByAnUninstall(ctx context.Context) error {
	all, err := c.ListNodes(ctx)
	if apierrors.IsForbidden(err) {
		note := c.report.about("Nodes")
		note(Skipped, "You may not list Nodes, so cordons and taints that an uninstall has left do not show.")
		return nil
	}
	if err != nil {
		return err
	}
	c.nodes = all
	return c.checkMarks(ctx)
}
