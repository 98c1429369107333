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
	return suggest(all), err
}

// Print implements terminal.Report.
func (s Suggestion) Print(page *terminal.Page) { page.Quote("", string(s)) }

// MarshalJSON encodes the policy as an object.
func (s Suggestion) MarshalJSON() ([]byte, error) { return yaml.YAMLToJSON([]byte(s)) }

// suggest writes a DryRun policy whose sources fit the Nodes' providerIDs.
func suggest(all []*nodes.Node) Suggestion {
	counts := map[string]int{}
	for _, node := range all {
		kind := registry.KindFor(node)
		if kind == "" && node.Talos {
			kind = "talos"
		}
		counts[kind]++
	}
	unowned := counts[""]
	delete(counts, "")

	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		settings := "{secretRef: {name: " + kind + "}}"
		if kind == "talos" {
			settings = "{}"
		}
		lines = append(lines, fmt.Sprintf("- %s: %s # %s", kind, settings, terminal.Count(counts[kind], "Node")))
	}
	switch {
	case len(lines) == 0:
		lines = []string{
			"# No providerID names a known provider, so this goes by silence alone.",
			"# A machine that is only switched off, or cut off, for that long loses its Node. To keep one, run:",
			"#   kubectl annotate node NODE " + v1alpha1.AnnotationOptOut + "=true",
			"# If the machines are VMs, their cloud or hypervisor as a source tells off from gone.",
			"- lease: {silentFor: 1h}",
		}
	case unowned > 0:
		lines = append(lines, "# No providerID ties "+terminal.Count(unowned, "other Node")+" to a source. A second policy can cover them.")
		if slices.ContainsFunc(all, func(node *nodes.Node) bool { return existence.HasNoNativeID(node) && registry.KindFor(node) == "" }) {
			lines = append(lines, "# "+registry.MatchByAdvice(existence.Pool{Cluster: all, Own: func(*nodes.Node) bool { return true }}))
		}
	}
	return Suggestion(fmt.Sprintf(`apiVersion: %s
kind: NodeCleanupPolicy
metadata:
  name: default
spec:
  nodeSelector: {}
  sources:
    %s
  mode: DryRun
`, v1alpha1.GroupVersion, strings.Join(lines, "\n    ")))
}
