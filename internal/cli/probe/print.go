package probe

import (
	"fmt"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Outcome words what one kind of source found.
func Outcome(survey policy.Survey) string {
	switch {
	case survey.NeedsNoSurvey:
		return "goes by the Nodes' heartbeats"
	case survey.Asked == 0:
		return "looked up no Ready Node"
	}
	return fmt.Sprintf("finds %d of %d Ready Nodes", survey.Found, survey.Asked)
}

// nameOf words a verdict. A record stores Gone for a machine that is off too, if the policy acts on that.
func nameOf(verdict v1alpha1.SourceVerdict) string {
	switch {
	case existence.OutcomeOf(verdict) == existence.PoweredOff:
		return "Off"
	case verdict.Evidence != "":
		return fmt.Sprintf("%s (%s)", verdict.Verdict, verdict.Evidence)
	}
	return string(verdict.Verdict)
}

// PrintVerdicts adds a row for each source.
func PrintVerdicts(page *terminal.Page, verdicts []v1alpha1.SourceVerdict) {
	for _, verdict := range verdicts {
		said := nameOf(verdict)
		if verdict.Message != "" {
			said += ": " + verdict.Message
		}
		// The witness of the cluster's verdict is the successor, which the message names.
		if verdict.Witness != "" && verdict.Source != existence.FromCluster {
			said += "; the same check finds the Ready Node " + verdict.Witness
		}
		page.Row(terminal.Plain, verdict.Source, "%s", said)
	}
}
