package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"nodecleanup.dev/node-cleanup/internal/cli"
)

func flagsPage() *page {
	p, head := newPage("Commands and flags"), []string{"Flag", "Default", "Meaning"}
	p.paragraph("[Commands](../commands.md) has examples and the exit codes.")
	var shared [][]string
	for _, command := range cli.NewCommand().Commands() {
		p.paragraph("## %s", command.Name())
		p.paragraph("%s", code("node-cleanup "+command.Use))
		if command.Long != "" {
			p.paragraph("%s", command.Long)
		} else {
			p.paragraph("%s.", command.Short)
		}
		own, kubectls := flagRows(command)
		if p.table(head, own); len(kubectls) > 0 {
			shared = kubectls
		}
	}
	p.paragraph("## kubectl's flags")
	p.paragraph("Every command but `run` and `version` takes these.")
	p.table(head, shared)
	return p
}

func flagRows(command *cobra.Command) (own, kubectls [][]string) {
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		value, usage := pflag.UnquoteUsage(flag)
		name, preset := strings.TrimSpace("--"+flag.Name+" "+value), flag.DefValue
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand + ", " + name
		}
		if slices.Contains([]string{"false", "[]"}, preset) {
			preset = ""
		}
		row := []string{code(name), code(preset), usage}
		if _, shared := flag.Annotations[cli.KubectlFlag]; shared {
			kubectls = append(kubectls, row)
		} else {
			own = append(own, row)
		}
	})
	return own, kubectls
}
