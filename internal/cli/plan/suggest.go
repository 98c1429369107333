package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
)

// Suggestion is a policy's manifest.
type Suggestion string

// MakeSuggestion reads the Nodes, and suggests a policy.
func MakeSuggestion(ctx context.Context, c *kube.Client) (Suggestion, error) {
	all, err := c.ListNodes(ctx)
	if err != nil {
		return "", err
	}
	return suggest(all), nil
}

// Print implements terminal.Report.
func (s Suggestion) Print(page *terminal.Page) { page.Quote("", string(s)) }

// MarshalJSON encodes the policy as an object.
func (s Suggestion) MarshalJSON() ([]byte, error) { return yaml.YAMLToJSON([]byte(s)) }

// suggestionLayout takes the apiVersion and the lines under sources.
const suggestionLayout = `apiVersion: %s
kind: NodeCleanupPolicy
metadata:
  name: default
spec:
  nodeSelector: {}
  sources:
    %s
  mode: DryRun
`

// suggest writes a DryRun policy whose sources fit the Nodes' providerIDs.
func suggest(all []*nodes.Node) Suggestion {
	sources := strings.Join(sourceLines(all), "\n    ")
	return Suggestion(fmt.Sprintf(suggestionLayout, v1alpha1.GroupVersion, sources))
}

// sourceLines returns the suggested sources and their comments, as lines of YAML.
func sourceLines(all []*nodes.Node) []string {
	counts, unowned := countByKind(all)
	if len(counts) == 0 {
		return []string{
			"# No providerID names a known provider, so this goes by silence alone.",
			"# A machine that is only switched off, or cut off, for that long loses its Node. To keep one, run:",
			"#   kubectl annotate node NODE " + v1alpha1.AnnotationOptOut + "=true",
			"# If the machines are VMs, their cloud or hypervisor as a source tells off from gone.",
			"- lease: {silentFor: 1h}",
		}
	}

	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		settings := "{secretRef: {name: " + kind + "}}"
		if kind == "talos" {
			settings = "{}"
		}
		lines = append(lines, fmt.Sprintf("- %s: %s # %s", kind, settings, terminal.Count(counts[kind], "Node")))
	}
	if unowned == 0 {
		return lines
	}
	lines = append(lines, "# No providerID ties "+terminal.Count(unowned, "other Node")+" to a source. A second policy can cover them.")
	if slices.ContainsFunc(all, needsMatchBy) {
		wholeCluster := existence.Pool{Cluster: all, Own: func(*nodes.Node) bool { return true }}
		lines = append(lines, "# "+registry.MatchByAdvice(wholeCluster))
	}
	return lines
}

// countByKind counts the Nodes that each kind of source would own, and those that none would.
func countByKind(all []*nodes.Node) (counts map[string]int, unowned int) {
	counts = map[string]int{}
	for _, node := range all {
		kind := registry.KindFor(node)
		switch {
		case kind != "":
			counts[kind]++
		case node.Talos:
			counts["talos"]++
		default:
			unowned++
		}
	}
	return counts, unowned
}

// needsMatchBy says whether nothing in the Node's providerID leads to a provider's machine.
func needsMatchBy(node *nodes.Node) bool {
	return existence.HasNoNativeID(node) && registry.KindFor(node) == ""
}
