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
	_ = command.RegisterFlagCompletionFunc(flag, with) // It fails only for a flag that does not exist.
}

func (s *session) contextNames(_ *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, _ := s.kubectl.ToRawKubeConfigLoader().RawConfig() // With none there is nothing to offer.
	return offer(slices.Collect(maps.Keys(config.Contexts)), args, typed)
}

// nodeChoice says which names a command offers. Either test may be nil.
type nodeChoice struct {
	node   func(*nodes.Node) bool
	record func(v1alpha1.NodeCleanupStatus) bool
	many   bool
}

func (s *session) nodeNames(choice nodeChoice) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		c, err := s.connect()
		if err != nil || len(args) > 0 && !choice.many {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		return offer(choice.names(ctx, c), args, typed)
	}
}

// names passes over errors, which a shell has nowhere to show.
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

func offer(names, given []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names = slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || slices.Contains(given, name) || text.ShellWord(name) != name
	})
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}
