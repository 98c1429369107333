package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
)

// maxReasonLength is how many characters of --reason a record has room for.
const maxReasonLength = 256

func addReasonFlag(command *cobra.Command, reason *string) {
	command.Flags().StringVar(reason, "reason", "", fmt.Sprintf("Say why, for the record. At most %d characters.", maxReasonLength))
}

func checkReason(reason string) error {
	if utf8.RuneCountInString(reason) > maxReasonLength {
		return fmt.Errorf("--reason is longer than %d characters", maxReasonLength)
	}
	return nil
}

// showProposal prints a proposal as text on standard error, since the output may be piped.
func showProposal[R terminal.Report](command *cobra.Command, s *session, propose task[R]) (R, error) {
	asText := *s
	asText.format = terminal.Text
	out := command.OutOrStdout()
	command.SetOut(command.ErrOrStderr())
	defer command.SetOut(out)
	return runAndPrint(command, &asText, propose)
}

func isTerminal(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks the user. Unless the answer is yes, it returns an error that says ifDeclined.
func confirm(command *cobra.Command, question, ifDeclined string) error {
	command.PrintErr(question + " [y/N] ")
	// A read from a terminal cannot be cancelled, so it runs aside and Ctrl-C still ends the command.
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(command.InOrStdin()).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-command.Context().Done():
		return interrupted()
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
		return exit{code: exitObjection, cause: errors.New(ifDeclined)}
	}
}
