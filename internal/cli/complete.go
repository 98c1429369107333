package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const completionTimeout = 5 * time.Second

func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(flag, with) // Registering fails only for a flag that does not exist.
}

func (s *session) contextNames(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, _ := s.kubectl.ToRawKubeConfigLoader().RawConfig() // With no kubeconfig there is nothing to offer.
	return offer(slices.Collect(maps.Keys(config.Contexts)), args, typed)
}

// nodeChoice says which names a command offers.
type nodeChoice struct {
	// node, if set, picks among the Nodes.
	node func(*nodes.Node) bool
	// record, if set, picks among the records.
	record func(v1alpha1.NodeCleanupStatus) bool
	// many is true if the command takes several names.
	many bool
}

func anyNode(*nodes.Node) bool { return true }

func isNotReady(node *nodes.Node) bool { return !node.IsReady() }

func isMarked(node *nodes.Node) bool { return node.Marks != nodes.Marks{} }

func isHeld(status v1alpha1.NodeCleanupStatus) bool { return status.Phase == v1alpha1.PhaseHeld }

func isDeleted(status v1alpha1.NodeCleanupStatus) bool { return status.Phase == v1alpha1.PhaseDeleted }

func (s *session) nodeNames(choice nodeChoice) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) > 0 && !choice.many {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		c, err := s.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		return offer(choice.names(ctx, c), args, typed)
	}
}

// names ignores errors, which a shell has nowhere to show.
func (choice nodeChoice) names(ctx context.Context, c *kube.Client) []string {
	var names []string
	if choice.node != nil {
		all, _ := c.ListNodes(ctx)
		for _, node := range all {
			if choice.node(node) {
				names = append(names, node.Name)
			}
		}
	}
	if choice.record != nil {
		records, _ := c.ListRecords(ctx)
		for _, record := range records {
			if choice.record(record.Status) {
				names = append(names, record.Spec.NodeName)
			}
		}
	}
	return names
}

// offer returns the names that start with what was typed, and are not on the command line yet.
func offer(names, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool {
		needsQuoting := text.ShellWord(name) != name
		return needsQuoting || !strings.HasPrefix(name, typed) || slices.Contains(given, name)
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
