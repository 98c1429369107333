package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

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
	files := command.Flags().StringArrayP("filename", "f", nil,
		"A YAML or JSON `file` of policies and Secrets, or - for standard input. It may be repeated.")
	suggest := command.Flags().Bool("suggest", false, "Print only a policy that fits the Nodes, and ask no source.")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !*suggest {
			return runPlan(command, s, *files, *secrets)
		}
		if len(*files) > 0 {
			return badInput(errors.New("--suggest takes no --filename"))
		}
		return runSuggest(command, s, *secrets)
	}
	return command
}

func runSuggest(command *cobra.Command, s *session, secrets secretFlag) error {
	local, err := secrets.read(command.Context())
	if err != nil {
		return badInput(err)
	}
	_, err = runAndPrint(command, s, func(ctx context.Context, c *kube.Client) (plan.Suggestion, error) {
		return plan.MakeSuggestion(ctx, c, local)
	})
	return err
}

func runPlan(command *cobra.Command, s *session, files []string, secrets secretFlag) error {
	contents, err := readPolicies(command, files)
	if err != nil {
		return badInput(err)
	}
	local, err := secrets.read(command.Context())
	if err != nil {
		return badInput(err)
	}
	local.AddManifests(contents.Secrets)

	result, err := runAndPrint(command, s, func(ctx context.Context, c *kube.Client) (*plan.Report, error) {
		return plan.Make(ctx, c, contents.Policies, local)
	})
	if err != nil {
		return err
	}
	if result.Blocked() {
		return objection()
	}
	return nil
}

// readPolicies reads the files of --filename. If there are any, they must hold a policy.
func readPolicies(command *cobra.Command, paths []string) (*policyfile.Contents, error) {
	contents := &policyfile.Contents{}
	for _, path := range paths {
		if err := readPolicyFile(command, path, contents); err != nil {
			return nil, err
		}
	}
	if len(paths) == 0 || len(contents.Policies) > 0 {
		return contents, nil
	}
	message := "there is no NodeCleanupPolicy in " + text.List(paths, 3)
	if len(contents.Others) > 0 {
		message += ", only " + text.List(contents.Others, 5)
	}
	return nil, errors.New(message)
}

func readPolicyFile(command *cobra.Command, path string, into *policyfile.Contents) error {
	if path == "-" {
		if err := into.Read(command.Context(), command.InOrStdin()); err != nil {
			return fmt.Errorf("standard input: %w", err)
		}
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	readErr := into.Read(command.Context(), file)
	closeErr := file.Close()
	if err := errors.Join(readErr, closeErr); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
