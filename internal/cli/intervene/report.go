// Package intervene holds the commands that change something: approve, retire, release and restore.
package intervene

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
)

// Result is what became of one Node.
type Result string

// The results.
const (
	Approved  Result = "approved"
	Retired   Result = "retired"
	Released  Result = "released"
	Restored  Result = "restored"
	Unchanged Result = "unchanged"
	// Refused means that the change must not be made, and Failed that it could not be.
	Refused Result = "refused"
	Failed  Result = "failed"
)

// Change is what was done to one Node, or why nothing was.
type Change struct {
	Node    string `json:"node"`
	Result  Result `json:"result"`
	Message string `json:"message,omitempty"`
	// Evidence is what the sources last said of a held Node's machine.
	Evidence []v1alpha1.SourceVerdict `json:"evidence,omitempty"`
	// Lifted are the holds that an approval or a retirement lifts, and Remaining those that still keep the Node.
	Lifted    []v1alpha1.HoldDetail `json:"lifted,omitempty"`
	Remaining []v1alpha1.HoldDetail `json:"remaining,omitempty"`
	// Effects are what a retirement brings about besides the delete.
	Effects []string `json:"effects,omitempty"`
}

func failure(name string, err error) Change {
	return Change{Node: name, Result: Failed, Message: err.Error()}
}

func refusal(name, why string) Change {
	return Change{Node: name, Result: Refused, Message: why}
}

// Report lists the changes of one command.
type Report struct {
	DryRun  bool     `json:"dryRun,omitempty"`
	Changes []Change `json:"changes"`
	Notes   []string `json:"notes,omitempty"`
}

// Has says whether any Node had that result.
func (r *Report) Has(result Result) bool {
	return slices.ContainsFunc(r.Changes, func(change Change) bool { return change.Result == result })
}

// Print implements terminal.Report.
func (r *Report) Print(page *terminal.Page) {
	for _, change := range r.Changes {
		style := terminal.Plain
		line := "node/" + change.Node + " " + string(change.Result)
		if change.Result == Refused || change.Result == Failed {
			style = terminal.Red
		} else if r.DryRun {
			line += " (dry run)"
		}
		if change.Message != "" {
			line += ": " + change.Message
		}
		page.Line(style, "%s", line)
		probe.PrintVerdicts(page, change.Evidence)
		for _, hold := range change.Lifted {
			page.Row(terminal.Green, "lifts "+string(hold.Name), "%s", hold.Why)
		}
		for _, hold := range change.Remaining {
			page.Row(terminal.Yellow, "held by "+string(hold.Name), "%s", hold.Why)
		}
		for _, effect := range change.Effects {
			page.Row(terminal.Yellow, "then", "%s", effect)
		}
	}
	for _, note := range r.Notes {
		page.Line(terminal.Yellow, "%s", note)
	}
}
