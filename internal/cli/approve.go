package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/intervene"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

type approveOptions struct {
	session *session
	// selection is complete once parse has run.
	selection intervene.Selection

	all      bool
	selector string
	holds    []string
	reason   string
	dryRun   *bool
	yes      bool
}

func newApproveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "approve (NODE... | --all | -l SELECTOR)",
		Short: "Lift the holds that keep a Node",
		Long: `Lift the holds that keep a Node, and show them beside what the sources have seen. The operator then asks the
sources once more, and deletes the Node or fails it over. If one of a Node's holds cannot be approved, none is lifted.`,
		Example: `  node-cleanup approve worker-3 worker-4 --dry-run
  node-cleanup approve --all --policy workers --reason 'rack 4 is scrapped'
  node-cleanup approve -l zone=b --hold MassFailure`,
	}
	o := &approveOptions{session: newSession(command)}
	o.dryRun = addDryRunFlag(command)
	flags := command.Flags()
	flags.StringSliceVar(&o.holds, "hold", nil, "Lift only the hold of this `name`. It may be repeated.")
	flags.BoolVar(&o.all, "all", false, "Approve every held Node, but those that are opted out or under a DryRun.")
	flags.StringVarP(&o.selector, "selector", "l", "", "As --all, for the Nodes that have these `labels`.")
	flags.StringVar(&o.selection.Policy, "policy", "", "With --all or -l, only the Nodes of the policy of this `name`.")
	addReasonFlag(command, &o.reason)
	flags.BoolVarP(&o.yes, "yes", "y", false, "With --all or -l, do not ask first.")

	var holdNames []string
	for _, hold := range approvableHolds() {
		holdNames = append(holdNames, string(hold))
	}
	complete(command, "hold", cobra.FixedCompletions(holdNames, cobra.ShellCompDirectiveNoFileComp))
	command.ValidArgsFunction = o.session.nodeNames(nodeChoice{many: true, record: isHeld})
	command.Args = nodeArgs(o.parse)
	command.RunE = o.run
	return command
}

// parse checks the flags against each other and the arguments, and turns them into the selection.
func (o *approveOptions) parse(command *cobra.Command, args []string) error {
	byName := len(args) > 0
	inBulk := o.all || command.Flags().Changed("selector")
	if byName == inBulk {
		return errors.New("give either the names of Nodes, or --all or -l")
	}
	// A shell variable that is not set must not come to mean everything.
	if o.hasEmptyFilter(command.Flags()) {
		return errors.New("-l, --policy and --hold cannot be empty")
	}
	if byName && o.selection.Policy != "" {
		return errors.New("--policy goes with --all or -l")
	}
	if err := checkReason(o.reason); err != nil {
		return err
	}

	var err error
	o.selection.Labels, err = labels.Parse(o.selector)
	if err != nil {
		return err
	}
	o.selection.Holds, err = parseHolds(o.holds)
	return err
}

// hasEmptyFilter says whether -l, --policy or --hold was given with no value.
func (o *approveOptions) hasEmptyFilter(flags *pflag.FlagSet) bool {
	if flags.Changed("selector") && strings.TrimSpace(o.selector) == "" {
		return true
	}
	if flags.Changed("policy") && o.selection.Policy == "" {
		return true
	}
	return flags.Changed("hold") && len(o.holds) == 0
}

func (o *approveOptions) run(command *cobra.Command, args []string) error {
	o.selection.Names = args
	if !o.asksFirst(command) {
		return runChange(command, o.session, o.proposeAndApprove)
	}

	proposal, err := showProposal(command, o.session, func(ctx context.Context, c *kube.Client) (*intervene.Proposal, error) {
		return intervene.Propose(ctx, c, o.selection)
	})
	if err != nil {
		return err
	}
	if proposal.Has(intervene.Approved) {
		if err := confirm(command, "Lift these holds?", "nothing was approved"); err != nil {
			return err
		}
	}
	// What the user saw is what is approved, so the proposal is not made again.
	return runChange(command, o.session, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
		return proposal.Approve(ctx, c, o.reason, *o.dryRun)
	})
}

// asksFirst says whether a person is there to confirm an approval of Nodes that they did not name.
func (o *approveOptions) asksFirst(command *cobra.Command) bool {
	if len(o.selection.Names) > 0 || *o.dryRun || o.yes {
		return false
	}
	return isTerminal(command.InOrStdin())
}

func (o *approveOptions) proposeAndApprove(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
	proposal, err := intervene.Propose(ctx, c, o.selection)
	if err != nil {
		return nil, err
	}
	return proposal.Approve(ctx, c, o.reason, *o.dryRun)
}

func approvableHolds() []v1alpha1.Hold {
	return slices.DeleteFunc(v1alpha1.AllHolds(), func(hold v1alpha1.Hold) bool { return !hold.Approvable() })
}

func parseHolds(names []string) ([]v1alpha1.Hold, error) {
	approvable := approvableHolds()
	var holds []v1alpha1.Hold
	for _, name := range names {
		i := slices.IndexFunc(approvable, func(hold v1alpha1.Hold) bool { return strings.EqualFold(string(hold), name) })
		if i < 0 {
			return nil, fmt.Errorf("%q is no hold that can be approved; those are %s", name, text.Join(approvable))
		}
		holds = append(holds, approvable[i])
	}
	return holds, nil
}
