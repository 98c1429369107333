package cli

import (
	"context"

	"github.com/spf13/cobra"

	"nodecleanup.dev/node-cleanup/internal/cli/credentials"
)

// secretFlag holds the values of --secret.
type secretFlag []string

func addSecretFlag(command *cobra.Command) *secretFlag {
	values := command.Flags().StringArray("secret", nil,
		"Stand in for a Secret: `NAME=PATH` of a Secret's manifest or of a directory of keys, or NAME:KEY=FILE. "+
			"A source with no secretRef goes by its kind. It may be repeated.")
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
