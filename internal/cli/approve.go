package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/apimachinery/pkg/labels"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/intervene"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// longestReason is what a record has room for.
const longestReason = 256

func newApproveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "approve (NODE... | --all | -l SELECTOR)",
		Short: "Lift the holds that keep a Node whose machine is gone",
		Long: `Lift the holds that keep a Node whose machine is confirmed gone, and show them. The operator then asks the
sources once more, and deletes the Node or fails it over. If one of a Node's holds cannot be approved, none is lifted.`,
		Example: "  node-cleanup approve worker-3 worker-4 --dry-run\n  node-cleanup approve --all --policy workers --reason 'rack 4 is scrapped'\n  node-cleanup approve -l zone=b --hold MassFailure",
	}
	s, flags := newSession(command), command.Flags()
	var selection intervene.Selection
	dryRun := addDryRunFlag(command)
	holds := flags.StringSlice("hold", nil, "Lift only the hold of this `name`. It may be repeated.")
	all := flags.Bool("all", false, "Approve every held Node, but those that are opted out or under a DryRun.")
	selector := flags.StringP("selector", "l", "", "As --all, for the Nodes that have these `labels`.")
	flags.StringVar(&selection.Policy, "policy", "", "With --all or -l, only the Nodes of the policy of this `name`.")
	reason := flags.String("reason", "", "Say why, for the record. At most 256 characters.")
	yes := flags.BoolP("yes", "y", false, "With --all or -l, do not ask first.")
	complete(command, "hold", cobra.FixedCompletions(strings.Split(text.Join(approvableHolds()), ", "), cobra.ShellCompDirectiveNoFileComp))
	command.ValidArgsFunction = s.nodeNames(nodeChoice{many: true, record: func(status v1alpha1.NodeCleanupStatus) bool { return status.Phase == v1alpha1.PhaseHeld }})
	command.Args = nodeArgs(func(_ *cobra.Command, args []string) (err error) {
		// An empty "$VARIABLE" must not come to mean everything.
		switch many := *all || flags.Changed("selector"); {
		case many == (len(args) > 0):
			return errors.New("give either the names of Nodes, or --all or -l")
		case flags.Changed("selector") && strings.TrimSpace(*selector) == "", flags.Changed("policy") && selection.Policy == "", flags.Changed("hold") && len(*holds) == 0:
			return errors.New("-l, --policy and --hold cannot be empty")
		case !many && selection.Policy != "":
			return errors.New("--policy goes with --all or -l")
		case utf8.RuneCountInString(*reason) > longestReason:
			return fmt.Errorf("--reason is longer than %d characters", longestReason)
		}
		if selection.Labels, err = labels.Parse(*selector); err == nil {
			selection.Holds, err = parseHolds(*holds)
		}
		return err
	})
	command.RunE = func(command *cobra.Command, args []string) error {
		selection.Names = args
		var proposal *intervene.Proposal
		propose := func(ctx context.Context, c *kube.Client) (_ *intervene.Report, err error) {
			if proposal, err = intervene.Propose(ctx, c, selection); err != nil {
				return nil, err
			}
			return proposal.Report, nil
		}
		if len(args) == 0 && !*dryRun && !*yes && isTerminal(command.InOrStdin()) {
			if err := confirm(command, *s, propose); err != nil {
				return err
			}
		}
		return change(command, s, func(ctx context.Context, c *kube.Client) (*intervene.Report, error) {
			if proposal == nil {
				if _, err := propose(ctx, c); err != nil {
					return nil, err
				}
			}
			return proposal.Approve(ctx, c, *reason, *dryRun)
		})
	}
	return command
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm shows the proposal on standard error, as the output may be piped, and asks.
func confirm(command *cobra.Command, s session, propose func(context.Context, *kube.Client) (*intervene.Report, error)) error {
	out := command.OutOrStdout()
	s.format = ""
	command.SetOut(command.ErrOrStderr())
	proposed, err := report(command, &s, propose)
	if command.SetOut(out); err != nil || !proposed.Has(intervene.Approved) {
		return err
	}
	command.PrintErr("Lift these holds? [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-command.Context().Done():
		return exit{exitInterrupted, errors.New("interrupted")}
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return exit{exitObjection, errors.New("nothing was approved")}
		}
	}
	return nil
}

func approvableHolds() []v1alpha1.Hold {
	return slices.DeleteFunc(v1alpha1.AllHolds(), func(hold v1alpha1.Hold) bool { return !hold.Approvable() })
}

func parseHolds(names []string) (holds []v1alpha1.Hold, _ error) {
	approvable := approvableHolds()
	for _, name := range names {
		i := slices.IndexFunc(approvable, func(hold v1alpha1.Hold) bool { return strings.EqualFold(string(hold), name) })
		if i < 0 {
			return nil, fmt.Errorf("%q is no hold that can be approved; those are %s", name, text.Join(approvable))
		}
		holds = append(holds, approvable[i])
	}
	return holds, nil
}
