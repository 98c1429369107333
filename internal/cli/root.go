// Package cli holds the commands, their flags and their wiring.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// Version is set when a release is built.
var Version = "dev"

// DefaultNamespace is where the manifests and the chart put the operator.
const DefaultNamespace = "node-cleanup-system"

// NewCommand returns the root command.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "node-cleanup",
		Short:         "Remove the Node objects of machines that no longer exist",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newRunCommand(), newRestoreCommand(), newVersionCommand())
	return root
}

// Main runs the command line, and returns the exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := NewCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "error:", text.Line(err.Error()))
		return 1
	}
	return 0
}
