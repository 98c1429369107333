package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/cli/intervene"
	"nodecleanup.dev/node-cleanup/internal/kube"
)

type retireOptions struct {
	session *session
	reason  string
	dryRun  *bool
	yes     bool
}

func newRetireCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "retire NODE...",
		Short: "Say that a Node's machine is gone for good",
		Long: `Say that a Node's machine is gone for good, as when it has been scrapped. The operator asks the sources once more,
and then deletes the Node with no wait and outside the rate limit. It detaches the volumes by force, which corrupts
their data if the machine still runs. The command first lists the holds that this lifts, and asks.

It refuses a Node that shows life, is opted out, has no policy, or has a hold that no approval lifts.
A retirement counts only in the present outage, and any sign of life voids it.`,
		Example: `  node-cleanup retire worker-3 --dry-run
  node-cleanup retire worker-3 worker-4 --reason 'rack 4 is scrapped' --yes`,
	}
	o := &retireOptions{session: newSession(command)}
	o.dryRun = addDryRunFlag(command)
	addReasonFlag(command, &o.reason)
	command.Flags().BoolVarP(&o.yes, "yes", "y", false, "Do not ask first. It is needed where there is no terminal.")

	command.ValidArgsFunction = o.session.nodeNames(nodeChoice{many: true, node: isNotReady})
	command.Args = nodeArgs(o.check)
	command.RunE = o.run
	return command
}

func (o *retireOptions) check(command *cobra.Command, names []string) error {
	if len(names) == 0 {
		return errors.New("give the names of Nodes")
	}
	if err := checkReason(o.reason); err != nil {
		return err
	}
	if o.asksFirst() && !isTerminal(command.InOrStdin()) {
		return errors.New("there is no terminal to ask at, so pass --yes, or --dry-run to see what would be done")
	}
	return nil
}

func (o *retireOptions) asksFirst() bool { return !*o.dryRun && !o.yes }

func (o *retireOptions) run(command *cobra.Command, names []string) error {
	propose := func(ctx context.Context, c *kube.Client) (*intervene.RetirementProposal, error) {
		return intervene.ProposeRetirement(ctx, c, names)
	}
	if !o.asksFirst() {
		return runChange(command, o.session, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
			proposal, err := propose(ctx, c)
			if err != nil {
				return nil, err
			}
			return proposal.Retire(ctx, c, o.reason, *o.dryRun)
		})
	}

	proposal, err := showProposal(command, o.session, propose)
	if err != nil {
		return err
	}
	if proposal.Has(intervene.Retired) {
		if err := confirm(command, "Are these machines gone for good?", "nothing was retired"); err != nil {
			return err
		}
	}
	// What the user saw is what is retired, so the proposal is not made again.
	return runChange(command, o.session, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
		return proposal.Retire(ctx, c, o.reason, *o.dryRun)
	})
}
