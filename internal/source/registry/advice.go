package registry

import (
	"fmt"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// NoSourceFix says how to cover a Node that none of its policy's sources owns.
func (*Builder) NoSourceFix(node *nodes.Node, pool existence.Pool) string {
	annotate := fmt.Sprintf("To name its machine yourself, run: kubectl annotate node %s %s=<its native providerID>",
		node.Name, v1alpha1.AnnotationProviderID)
	scheme, rest, _ := strings.Cut(node.ProviderID, "://")
	kind := KindFor(node)
	switch {
	case kind == "proxmox" && strings.Contains(rest, "/"):
		region, _, _ := strings.Cut(rest, "/")
		return fmt.Sprintf("Its providerID names the Proxmox region %q, and no proxmox source of the policy has that. "+
			"Set that region, letter for letter, for its cluster in the source's Secret, and in the source's regions if it has any.", text.Clip(region, 64))
	case kind != "":
		return fmt.Sprintf("Add a source of the kind %s whose scope holds its machine, or else a lease or webhook source.", kind)
	case !existence.HasNoNativeID(node):
		return "No source knows that kind of providerID. Add a webhook or lease source for it. " + annotate
	}
	fix := MatchByAdvice(pool) + " For bare metal, add a lease source, and a redfish source if the servers have BMCs. " + annotate
	if scheme == "k3s" || scheme == "rke2" {
		fix = fmt.Sprintf("A %s:// id, as on a cluster that Rancher made with no cloud provider, is only the Node's name and names no machine. %s", scheme, fix)
	}
	if node.Talos {
		return "Add a talos source. Or: " + fix
	}
	return fix
}

// MatchByAdvice suggests matchBy only where a Ready Node with no id will show up a source that does not hold such machines.
func MatchByAdvice(pool existence.Pool) string {
	var unproven []string
	for _, node := range pool.Cluster {
		if !existence.HasNoNativeID(node) || KindFor(node) != "" || !pool.Own(node) {
			continue
		}
		if node.IsReady() {
			return "Set matchBy on the source that holds the machines of the Nodes with no id."
		}
		unproven = append(unproven, node.Name)
	}
	slices.Sort(unproven)
	return fmt.Sprintf("Beware of matchBy: it claims every Node that has no id, and no Ready one would show that the source holds such machines. "+
		"It would have %s deleted if the source does not find them, even if they are only down for repair.", text.List(unproven, 10))
}
