package plan

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Print implements terminal.Report.
func (r *Report) Print(page *terminal.Page) {
	if r.Suggestion != "" {
		page.Heading("There is no policy yet. This one fits the Nodes; to save it, run: kubectl node-cleanup plan --suggest > policy.yaml")
		page.Quote("  ", string(r.Suggestion))
	}
	for _, p := range r.Policies {
		p.print(page)
	}
	for _, node := range r.Nodes {
		node.print(page, r.At)
	}
	page.Gap()
	for _, caveat := range r.Caveats {
		page.Line(terminal.Yellow, "%s", caveat)
	}
	page.Line(terminal.Bold, "%s", r.summary())
}

func (p Policy) print(page *terminal.Page) {
	page.Heading("Policy %s (%s, from the %s): its sources cover %d of its %s",
		p.Name, p.Mode, p.From, p.Covered, text.Count(p.Nodes, "Node"))
	for _, source := range p.Sources {
		with := ""
		if len(source.Credentials) > 0 {
			with = ", with " + strings.Join(source.Credentials, " and ")
		}
		page.Row(terminal.Plain, source.Kind, "%s%s", source.Survey, with)
	}
	for _, problem := range p.Problems {
		style := terminal.Yellow
		if problem.Blocks {
			style = terminal.Red
		}
		page.Row(style, string(problem.Reason), "%s", problem.Message)
	}
}

func (n Node) print(page *terminal.Page, now time.Time) {
	governed := "no policy"
	if n.Policy != "" {
		governed = "policy " + n.Policy
	}
	page.Heading("%s: NotReady for %s, %s", n.Name, duration.HumanDuration(now.Sub(n.NotReadySince)), governed)
	probe.PrintVerdicts(page, n.Sources)
	if !n.isSparedByDryRun() {
		n.printOutcome(page, "outcome", n.Outcome, now)
		return
	}
	page.Row(terminal.Green, "outcome", "untouched, as the policy is a DryRun")
	n.printOutcome(page, "if Automatic", *n.IfAutomatic, now)
}

// isSparedByDryRun says whether the Node's policy is a DryRun that would do something about the Node if it were Automatic.
func (n Node) isSparedByDryRun() bool {
	if n.IfAutomatic == nil {
		return false
	}
	return n.IfAutomatic.Fate != Kept || n.IfAutomatic.Tainted
}

func (n Node) printOutcome(page *terminal.Page, label string, o Outcome, now time.Time) {
	switch o.Fate {
	case Deleted:
		after := ""
		if len(o.Holds) > 0 {
			after = ", after being held by " + text.Join(v1alpha1.HoldNames(o.Holds))
		}
		page.Row(terminal.Red, label, "deleted at %s%s", o.when(now), after)
		if o.Reason == v1alpha1.ReasonFinalizerPending {
			page.Row(terminal.Plain, "", "%s", o.Message)
		}
		if len(o.LeftBehind) > 0 {
			page.Row(terminal.Plain, "left behind", "%s", strings.Join(o.LeftBehind, "; "))
		}
		if len(o.ClaimsThatWouldGo) > 0 {
			page.Row(terminal.Red, "claims", "%s", lifecycle.DescribeClaimsThatWouldGo(o.ClaimsThatWouldGo))
		}
	case FailedOver:
		page.Row(terminal.Yellow, label, "failed over at %s: the Node stays, with the out-of-service taint, and its pods move", o.when(now))
	case Held:
		page.Row(terminal.Yellow, label, "held from %s", terminal.When(o.At, now))
		for _, hold := range o.Holds {
			page.Row(terminal.Plain, "", "%s: %s", hold.Name, hold.Why)
		}
	default:
		kept := "kept"
		if o.Tainted {
			kept = "kept, with the shutdown taint"
		}
		// The source's own words stand in the row above.
		decisive := existence.Decisive(n.Sources)
		alreadyShown := decisive.Source + ": " + text.Sentence(decisive.Message)
		page.Row(terminal.Green, label, "%s. %s", kept, strings.TrimPrefix(o.Message, alreadyShown))
	}
}

// when gives both times if the drain or the rate limit makes them differ.
func (o Outcome) when(now time.Time) string {
	if o.Earliest.IsZero() || !o.Earliest.Before(o.At) {
		return terminal.When(o.At, now)
	}
	return fmt.Sprintf("%s at the earliest, and by %s", terminal.When(o.Earliest, now), text.Time(o.At))
}

func (r *Report) summary() string {
	if len(r.Nodes) == 0 {
		return fmt.Sprintf("No Node of %d is NotReady, so there is nothing to clean up.", r.Ready)
	}
	actual := tally{}
	ifAutomatic := tally{}
	for _, node := range r.Nodes {
		actual[node.Outcome.Fate]++
		if node.IfAutomatic != nil {
			ifAutomatic[node.IfAutomatic.Fate]++
		} else {
			ifAutomatic[node.Outcome.Fate]++
		}
	}
	total := text.Count(r.Ready+len(r.Nodes), "Node")
	summary := fmt.Sprintf("%d of %s NotReady. If nothing changes: %s.", len(r.Nodes), total, actual)
	if ifAutomatic.String() != actual.String() {
		summary += " If Automatic: " + ifAutomatic.String() + "."
	}
	return summary
}

// tally counts Nodes by their fate.
type tally map[lifecycle.Fate]int

func (t tally) String() string {
	failedOver := ""
	if t[FailedOver] > 0 {
		failedOver = fmt.Sprintf("%d failed over, ", t[FailedOver])
	}
	return fmt.Sprintf("%d deleted, %s%d held, %d kept", t[Deleted], failedOver, t[Held], t[Kept])
}
