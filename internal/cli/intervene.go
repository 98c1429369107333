package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/cli/intervene"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

func newReleaseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "release (--all | NODE...)",
		Short: "Undo node-cleanup's cordons and taints",
		Long: `Undo node-cleanup's cordons and taints, and no one else's. It needs neither the operator nor its CRDs,
so it serves after an uninstall, or when the operator is down in the middle of a drain.`,
		Example: "  node-cleanup release --all",
	}
	s := newSession(command)
	dryRun := addDryRunFlag(command)
	all := command.Flags().Bool("all", false, "Release every Node.")
	stop := command.Flags().Bool("stop-operator", false, "First scale the operator's Deployment to zero, and wait until no replica leads.")
	command.Args = namesOrAll(all)
	command.ValidArgsFunction = s.nodeNames(nodeChoice{many: true, node: isMarked})
	command.RunE = func(command *cobra.Command, args []string) error {
		return runChange(command, s, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
			if *stop && !*dryRun {
				if err := intervene.StopOperator(ctx, c); err != nil {
					return nil, err
				}
			}
			return intervene.Release(ctx, c, args, *dryRun)
		})
	}
	return command
}

func newRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore (NODE... | --all)",
		Short: "Create a deleted Node again from its record",
		Long: `Create a deleted Node again from its record, with its labels, annotations, providerID and your own taints.
A kubelet that still runs picks it up with no restart. It uses your rights, and needs no operator.`,
		Example: "  node-cleanup restore worker-3\n  node-cleanup restore --all",
	}
	s := newSession(command)
	all := command.Flags().Bool("all", false, "Restore every deleted Node whose kubelet is known to run.")
	force := command.Flags().Bool("force", false, "Restore a Node that was restored three times within a day. It still overwrites nothing.")
	command.Args = namesOrAll(all)
	command.ValidArgsFunction = s.nodeNames(nodeChoice{many: true, record: isDeleted})
	command.RunE = func(command *cobra.Command, args []string) error {
		return runChange(command, s, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
			if *all {
				return intervene.RestoreAll(ctx, c, *force)
			}
			return intervene.RestoreEach(ctx, c, args, *force)
		})
	}
	return command
}

// namesOrAll wants either the names of Nodes, or the flag --all.
func namesOrAll(all *bool) cobra.PositionalArgs {
	return nodeArgs(func(_ *cobra.Command, args []string) error {
		byName := len(args) > 0
		if *all == byName {
			return errors.New("give either --all or the names of Nodes")
		}
		return nil
	})
}

func addDryRunFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("dry-run", false, "Show what would be done, and change nothing.")
}

// runChange runs a command that changes Nodes or records. The worst result among the Nodes sets the exit code.
func runChange(command *cobra.Command, s *session, work task[*intervene.Report]) error {
	result, err := runAndPrint(command, s, work)
	if err != nil {
		return err
	}
	if result.Has(intervene.Failed) {
		return exit{code: exitFailed}
	}
	if result.Has(intervene.Refused) {
		return objection()
	}
	return nil
}
