// Package cli holds the commands, their flags and their wiring.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Version is set when a release is built.
var Version = "dev"

// The exit codes.
const (
	exitFailed      = 1
	exitBadInput    = 2
	exitObjection   = 3
	exitInterrupted = 130
)

// exit is an error with its exit code. The cause is nil if the output has already said what is wrong.
type exit struct {
	code  int
	cause error
}

func (e exit) Error() string { return fmt.Sprint(e.cause) }

func badInput(err error) error { return exit{code: exitBadInput, cause: err} }

func interrupted() error { return exit{code: exitInterrupted, cause: errors.New("interrupted")} }

// objection is the error of a command whose output already shows a failed check or a refusal.
func objection() error { return exit{code: exitObjection} }

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "node-cleanup",
		Short: "Remove the Node objects of machines that no longer exist",
		Long: `Remove the Node objects of machines that no longer exist.

Start with "plan", which changes nothing and needs nothing installed. When Nodes are down, run "status".

Exit codes: 0 done; 1 it could not be done; 2 a wrong argument, flag or file;
3 a check failed, a policy could not work, or a change was refused.`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		newRunCommand(),
		newStatusCommand(),
		newPlanCommand(),
		newExplainCommand(),
		newCheckCommand(),
		newApproveCommand(),
		newRetireCommand(),
		newReleaseCommand(),
		newRestoreCommand(),
		newVersionCommand(),
	)
	return root
}

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	root := NewCommand()
	actAs(root, os.Args[0], os.Args[1:])
	return execute(ctx, root)
}

// actAs follows kubectl's conventions for the names of a plugin and of its completer.
func actAs(root *cobra.Command, program string, args []string) {
	name := strings.TrimSuffix(filepath.Base(program), ".exe")
	switch name {
	case "kubectl-node_cleanup":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl node-cleanup"}
	case "kubectl_complete-node_cleanup":
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	root.SetArgs(args)
}

func execute(ctx context.Context, root *cobra.Command) int {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	// Whatever fails before a command starts is a matter of usage.
	if !started {
		err = badInput(fmt.Errorf("%w; for help, run: %s --help", err, command.CommandPath()))
	}
	outcome, hasCode := errors.AsType[exit](err)
	if !hasCode {
		outcome = exit{code: exitFailed, cause: err}
	}
	if outcome.cause != nil {
		root.PrintErrln("error:", text.Line(outcome.cause.Error()))
	}
	return outcome.code
}
