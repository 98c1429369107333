package explain

import (
	"strings"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// addLeftovers goes through every deleted Node of the name, since what one has left may outlast the arrival of a namesake.
func (f Facts) addLeftovers(r *Report, governing *policy.Policy) {
	for _, record := range f.History {
		if record.Status.DeletedAt != nil && len(record.Status.Leftovers) > 0 {
			r.Leftovers = append(r.Leftovers, record.Status.Leftovers...)
			r.LeftoversOmitted += record.Status.LeftoversOmitted
		}
	}
	record := f.record()
	if record != nil && record.Status.DeletedAt == nil {
		r.ClaimsThatWouldGo = lifecycle.ClaimsThatWouldGo(&record.Status, governing)
	}
}

func (r *Report) printLeftovers(page *terminal.Page) {
	if len(r.ClaimsThatWouldGo) > 0 {
		page.Gap()
		page.Line(terminal.Yellow, "%s", lifecycle.DescribeClaimsThatWouldGo(r.ClaimsThatWouldGo))
	}
	if len(r.Leftovers) == 0 {
		return
	}
	page.Heading("Leftovers")
	for i, leftover := range r.Leftovers {
		if leftover.Stranded {
			page.Row(terminal.Red, "stranded", "the pod %s needs %s", leftovers.PodName(leftover), leftovers.Describe(leftover))
		} else {
			page.Row(terminal.Yellow, "left", "%s", leftovers.Describe(leftover))
		}
		// A pod's claims stand together, and share one command.
		if i+1 < len(r.Leftovers) && r.Leftovers[i+1].Fix == leftover.Fix {
			continue
		}
		if leftover.KeptBecause != "" {
			page.Row(terminal.Plain, "", "Kept by deleteLocalClaims, as %s", text.Sentence(leftover.KeptBecause))
		}
		page.Row(terminal.Plain, "", "%s", leftover.Fix)
	}
	if r.LeftoversOmitted > 0 {
		page.Row(terminal.Yellow, "left", "%d more, for which the record had no room", r.LeftoversOmitted)
	}
}

// withoutAdvice cuts the lines about stranded pods off a deleted Node's message. The leftovers have a section of their own.
func withoutAdvice(message string) string {
	first, _, _ := strings.Cut(message, "\n")
	return first
}
