package registry

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// NoSourceFix says how to cover a Node that none of its policy's sources owns.
func (*Builder) NoSourceFix(node *nodes.Node, pool existence.Pool) string {
	if kind := KindFor(node); kind != "" {
		return fmt.Sprintf("Add a source of the kind %s whose scope holds its machine, or else give it a policy with a lease or webhook source.", kind)
	}
	if !existence.HasNoNativeID(node) {
		return "Add a webhook source for that providerID, or give the Node a policy with a lease source."
	}
	fix := fmt.Sprintf("%s To name its machine yourself, run: kubectl annotate node %s %s=<its native providerID>", MatchByAdvice(pool), node.Name, v1alpha1.AnnotationProviderID)
	if node.Talos {
		return "Add a talos source. Or: " + fix
	}
	return fix
}

// MatchByAdvice suggests matchBy only where a Ready Node with no id will show up a source that does not hold such machines.
func MatchByAdvice(pool existence.Pool) string {
	var unproven []string
	for _, node := range pool.Cluster {
		switch {
		case !existence.HasNoNativeID(node) || KindFor(node) != "" || !pool.Own(node):
		case node.IsReady():
			return "Set matchBy on the source that holds the machines of the Nodes with no id."
		default:
			unproven = append(unproven, node.Name)
		}
	}
	slices.Sort(unproven)
	return fmt.Sprintf("Beware of matchBy: it claims every Node that has no id, and no Ready one would show that the source holds such machines. "+
		"It would have %s deleted if the source does not find them, even if they are only down for repair.", text.List(unproven, 10))
}
