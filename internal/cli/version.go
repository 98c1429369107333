package cli

import (
	"runtime"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
)

type build struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func (b build) Print(page *terminal.Page) {
	page.Line(terminal.Plain, "node-cleanup %s (%s, %s)", b.Version, b.Go, b.Platform)
}

func newVersionCommand() *cobra.Command {
	var format terminal.Format
	command := &cobra.Command{
		Use:   "version",
		Short: "Print the version of this binary",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			this := build{Version: Version, Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
			return format.Write(command.OutOrStdout(), this)
		},
	}
	addFormatFlag(command, &format)
	return command
}
