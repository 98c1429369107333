package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
	"nodecleanup.dev/node-cleanup/internal/cli/plan"
	"nodecleanup.dev/node-cleanup/internal/cli/policyfile"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func newPlanCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan",
		Short: "Show what would become of each NotReady Node, and when",
		Long: `Show what the sources say of each NotReady Node, what would become of it, and when. It changes nothing,
and needs nothing installed. The files' policies count as applied beside the cluster's. With no policy
at all, it suggests one from the Nodes' providerIDs.

A source's credential comes from --secret, else from a Secret in the files, else from the cluster's Secret,
else from where the provider's own tools keep it, such as HCLOUD_TOKEN or ~/.talos/config.`,
		Example: `  node-cleanup plan
  node-cleanup plan --suggest > policy.yaml
  node-cleanup plan -f policy.yaml --secret hcloud:token=./token`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("plan takes no argument; for a file, write -f %s", args[0])
			}
			return nil
		},
	}
	s := newSession(command)
	secrets := addSecretFlag(command)
	files := command.Flags().StringArrayP("filename", "f", nil, "A YAML or JSON `file` of policies and Secrets, or - for standard input. It may be repeated.")
	suggest := command.Flags().Bool("suggest", false, "Print only a policy that fits the Nodes, and ask no source.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *suggest && len(*files) > 0 {
			return badInput(errors.New("--suggest takes no --filename"))
		} else if *suggest {
			_, err := report(command, s, plan.MakeSuggestion)
			return err
		}
		contents, err := readPolicies(command, *files)
		if err != nil {
			return badInput(err)
		}
		local, err := secrets.read(command.Context())
		if err != nil {
			return badInput(err)
		}
		local.AddManifests(contents.Secrets)
		result, err := report(command, s, func(ctx context.Context, c *kube.Client) (*plan.Report, error) {
			return plan.Make(ctx, c, contents.Policies, local)
		})
		if err != nil {
			return err
		}
		return objectIf(result.Blocked())
	}
	return command
}

func readPolicies(command *cobra.Command, paths []string) (contents policyfile.Contents, err error) {
	for _, path := range paths {
		if path == "-" {
			path, err = "standard input", contents.Read(command.Context(), command.InOrStdin())
		} else if file, openErr := os.Open(path); openErr != nil {
			return contents, openErr
		} else {
			err = errors.Join(contents.Read(command.Context(), file), file.Close())
		}
		if err != nil {
			return contents, fmt.Errorf("%s: %w", path, err)
		}
	}
	if len(paths) > 0 && len(contents.Policies) == 0 {
		err = fmt.Errorf("there is no NodeCleanupPolicy in %s", text.List(paths, 3))
		if len(contents.Others) > 0 {
			err = fmt.Errorf("%w, only %s", err, text.List(contents.Others, 5))
		}
	}
	return contents, err
}

type secretFlag []string

func addSecretFlag(command *cobra.Command) *secretFlag {
	values := command.Flags().StringArray("secret", nil,
		"Stand in for a Secret: `NAME=PATH` of a Secret's manifest or of a directory of keys, or NAME:KEY=FILE. A source with no secretRef goes by its kind. It may be repeated.")
	return (*secretFlag)(values)
}

func (f secretFlag) read(ctx context.Context) (credentials.Local, error) {
	local := credentials.Local{}
	for _, value := range f {
		if err := local.AddFlag(ctx, value); err != nil {
			return nil, err
		}
	}
	return local, nil
}
