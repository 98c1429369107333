package cli

import (
	"context"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	"nodecleanup.dev/node-cleanup/internal/cli/check"
	"nodecleanup.dev/node-cleanup/internal/cli/explain"
	"nodecleanup.dev/node-cleanup/internal/cli/status"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

// statusGCPercent trades some memory for time. Nearly all that status decodes of a Node is garbage at once.
const statusGCPercent = 400

func newStatusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Show what is down, what happens next and when",
		Long: `Show on one screen which Nodes are down, what happens to them next and when, and the command for each choice.
Then come wrong deletes, stranded pods, failing sources and paused policies. It needs a viewer's rights, and asks no source.`,
		Example: "  node-cleanup status\n  node-cleanup status -o json",
		Args:    cobra.NoArgs,
	}
	s := newSession(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		debug.SetGCPercent(statusGCPercent)
		_, err := runAndPrint(command, s, status.Read)
		return err
	}
	return command
}

func newExplainCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "explain NODE",
		Short: "Say why a Node is still here, or why it went",
		Long: `Say why a Node is still here, or why it went: its policy, the evidence, the holds, the earliest
deletion, the timeline and the command to run next. It reads the operator's record, and asks no source.`,
		Example: "  node-cleanup explain worker-3",
		Args:    nodeArgs(cobra.ExactArgs(1)),
	}
	s := newSession(command)
	command.ValidArgsFunction = s.nodeNames(nodeChoice{node: anyNode, record: isDeleted})
	command.RunE = func(command *cobra.Command, args []string) error {
		_, err := runAndPrint(command, s, func(ctx context.Context, c *kube.Client) (*explain.Report, error) {
			return explain.Node(ctx, c, args[0])
		})
		return err
	}
	return command
}

func newCheckCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Look for whatever would keep the operator from its work",
		Long: `Look for whatever would keep the operator from its work: its rights, the credentials, each source's survey,
Nodes that no policy or source covers, conflicts, and other controllers that delete Nodes. It changes nothing.`,
		Example: "  node-cleanup check",
		Args:    cobra.NoArgs,
	}
	s := newSession(command)
	secrets := addSecretFlag(command)
	testNotify := command.Flags().Bool("test-notify", false, "Send a test message to the receiver of each policy that has notify.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		local, err := secrets.read(command.Context())
		if err != nil {
			return badInput(err)
		}
		result, err := runAndPrint(command, s, func(ctx context.Context, c *kube.Client) (*check.Report, error) {
			return check.Run(ctx, c, local, *testNotify)
		})
		if err != nil {
			return err
		}
		if result.Count(check.Failed) > 0 {
			return objection()
		}
		return nil
	}
	return command
}

// nodeArgs checks the names of Nodes, and strips in place the node/ that kubectl get -o name puts before them.
func nodeArgs(count cobra.PositionalArgs) cobra.PositionalArgs {
	return cobra.MatchAll(count, func(_ *cobra.Command, args []string) error {
		for i := range args {
			args[i] = strings.TrimPrefix(args[i], "node/")
			problems := validation.IsDNS1123Subdomain(args[i])
			if len(problems) > 0 {
				return fmt.Errorf("%q cannot be the name of a Node", args[i])
			}
		}
		return nil
	})
}
