package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/source/connect"
	"nodecleanup.dev/node-cleanup/internal/source/redfish"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Suggestion is a policy's manifest.
type Suggestion string

// MakeSuggestion reads the Nodes, and suggests a policy.
func MakeSuggestion(ctx context.Context, c *kube.Client, local credentials.Local) (Suggestion, error) {
	all, err := c.ListNodes(ctx)
	if err != nil {
		return "", err
	}
	operator, err := c.Operator(ctx)
	if err != nil {
		return "", err
	}
	finder := &credentials.Finder{Local: local, Clientset: c.Clientset, Namespace: operator.Namespace}
	return suggest(all, findBMCSecret(ctx, finder)), nil
}

// findBMCSecret returns the name of a Secret that lists BMCs, or "". Of the cluster's Secrets it reads only the one named redfish.
func findBMCSecret(ctx context.Context, finder *credentials.Finder) string {
	for _, name := range append(slices.Sorted(maps.Keys(finder.Local)), redfish.Kind) {
		secret, err := finder.Secret(ctx, name)
		if err == nil && redfish.HoldsList(&connect.Secret{Data: secret.Data}) {
			return name
		}
	}
	return ""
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

// suggest writes a DryRun policy whose sources fit the Nodes' providerIDs. bmcSecret names a Secret that lists BMCs, or is empty.
func suggest(all []*nodes.Node, bmcSecret string) Suggestion {
	sources := strings.Join(sourceLines(all, bmcSecret), "\n    ")
	manifest := fmt.Sprintf(suggestionLayout, v1alpha1.GroupVersion, sources)
	if bmcSecret != "" {
		manifest += "  # A server that is switched off keeps its Node, and its pods and volumes move.\n  stoppedMachines: Failover\n"
	}
	return Suggestion(manifest)
}

// sourceLines returns the suggested sources and their comments, as lines of YAML.
func sourceLines(all []*nodes.Node, bmcSecret string) []string {
	counts, unowned := countByKind(all)
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		settings := "{secretRef: {name: " + kind + "}}"
		if kind == "talos" {
			settings = "{}"
		}
		lines = append(lines, fmt.Sprintf("- %s: %s # %s", kind, settings, text.Count(counts[kind], "Node")))
	}
	if bmcSecret != "" {
		lines = append(lines, "- redfish: {secretRef: {name: "+bmcSecret+"}}")
	}
	if len(counts) > 0 && unowned == 0 {
		return lines
	}

	lines = append(lines, leaseLines(unowned, bmcSecret)...)
	if len(counts) > 0 && slices.ContainsFunc(all, needsMatchBy) {
		wholeCluster := existence.Pool{Cluster: all, Own: func(*nodes.Node) bool { return true }}
		lines = append(lines, "# If those are VMs of a source above: "+registry.MatchByAdvice(wholeCluster))
	}
	return lines
}

// leaseLines cover the Nodes that no provider owns.
func leaseLines(unowned int, bmcSecret string) []string {
	optOut := "#   kubectl annotate node NODE " + v1alpha1.AnnotationOptOut + "=true"
	if bmcSecret != "" {
		return []string{
			"# A server whose BMC gives no answer goes by silence alone. That also takes one that is unplugged for repair. To keep one, run:",
			optOut,
			"- lease: {silentFor: 24h}",
		}
	}
	return []string{
		"# No providerID names a known provider for " + text.Count(unowned, "Node") + ", so this goes by silence alone.",
		"# A machine that is only switched off, or cut off, for that long loses its Node. To keep one, run:",
		optOut,
		"# If the machines are VMs, their cloud or hypervisor as a source tells off from gone.",
		"# If they are servers with BMCs, a redfish source does. To add it, pass: --secret redfish:bmcs.yaml=FILE",
		"- lease: {silentFor: 1h}",
	}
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
