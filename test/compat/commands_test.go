package compat

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"nodecleanup.dev/node-cleanup/internal/cli"
)

func addCommands(o offer) {
	program := cli.NewCommand()
	// Cobra adds these only when it runs.
	program.InitDefaultHelpCmd()
	program.InitDefaultCompletionCmd()
	addCommand(o, program)
}

func addCommand(o offer, command *cobra.Command) {
	path := command.CommandPath()
	o.add("command %s", path)
	for _, alias := range command.Aliases {
		o.add("command %s alias %s", path, alias)
	}
	addFlag := func(flag *pflag.Flag) {
		o.add("flag %s --%s %s default %q", path, flag.Name, flag.Value.Type(), flag.DefValue)
		if flag.Shorthand != "" {
			o.add("flag %s --%s shorthand -%s", path, flag.Name, flag.Shorthand)
		}
	}
	command.LocalFlags().VisitAll(addFlag)
	command.InheritedFlags().VisitAll(addFlag)
	for _, subcommand := range command.Commands() {
		addCommand(o, subcommand)
	}
}
