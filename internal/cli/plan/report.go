package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Report is a plan.
type Report struct {
	At        time.Time `json:"at"`
	Installed bool      `json:"installed"`
	// Suggestion is the policy that was made up for want of any.
	Suggestion Suggestion `json:"suggestion,omitempty"`
	Policies   []Policy   `json:"policies"`
	// Ready counts the Nodes that are not listed.
	Ready   int      `json:"ready"`
	Nodes   []Node   `json:"nodes"`
	Caveats []string `json:"caveats,omitempty"`
}

// Origin is where a policy is from.
type Origin string

// The origins.
const (
	FromCluster Origin = "cluster"
	FromFile    Origin = "file"
	Suggested   Origin = "suggestion"
)

// Policy is how a policy would fare.
type Policy struct {
	Name     string        `json:"name"`
	From     Origin        `json:"from"`
	Mode     v1alpha1.Mode `json:"mode"`
	Nodes    int           `json:"nodes"`
	Covered  int           `json:"covered"`
	Sources  []Source      `json:"sources"`
	Problems []Problem     `json:"problems,omitempty"`
}

// Source is the survey by one kind of source.
type Source struct {
	Kind        string   `json:"kind"`
	Credentials []string `json:"credentials,omitempty"`
	Survey      string   `json:"survey"`
}

// Problem is something to put right. If it blocks, the policy would not be Ready.
type Problem struct {
	Reason  v1alpha1.Reason `json:"reason"`
	Message string          `json:"message"`
	Blocks  bool            `json:"blocks"`
}

// Node is a NotReady Node.
type Node struct {
	Name          string                   `json:"name"`
	ProviderID    string                   `json:"providerID,omitempty"`
	NotReadySince time.Time                `json:"notReadySince"`
	Policy        string                   `json:"policy,omitempty"`
	Sources       []v1alpha1.SourceVerdict `json:"sources,omitempty"`
	Outcome       Outcome                  `json:"outcome"`
	// IfAutomatic is set under a DryRun policy.
	IfAutomatic *Outcome `json:"ifAutomatic,omitempty"`
}

func describePolicy(pool *probe.Pool, from Origin, health policy.Health) Policy {
	p := Policy{Name: pool.Name, From: from, Mode: pool.Mode, Nodes: health.Reach.Nodes, Covered: health.Reach.Nodes - len(health.Reach.Uncovered)}
	for _, s := range health.Surveys {
		p.Sources = append(p.Sources, Source{Kind: s.Kind, Credentials: pool.Origins(s.Kind), Survey: probe.Outcome(s)})
	}
	for _, problem := range health.Problems() {
		p.Problems = append(p.Problems, Problem(problem))
	}
	return p
}

func (o Outcome) rounded() Outcome {
	o.At = o.At.UTC().Truncate(time.Second)
	return o
}

// Blocked says whether a policy could not do its work.
func (r *Report) Blocked() bool {
	return slices.ContainsFunc(r.Policies, func(p Policy) bool {
		return slices.ContainsFunc(p.Problems, func(problem Problem) bool { return problem.Blocks })
	})
}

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
	page.Heading("Policy %s (%s, from the %s): its sources cover %d of its %s", p.Name, p.Mode, p.From, p.Covered, terminal.Count(p.Nodes, "Node"))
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
	switch {
	case n.IfAutomatic == nil, n.IfAutomatic.Fate == Kept && !n.IfAutomatic.Tainted:
		n.printOutcome(page, "outcome", n.Outcome, now)
	default:
		page.Row(terminal.Green, "outcome", "untouched, as the policy is a DryRun")
		n.printOutcome(page, "if Automatic", *n.IfAutomatic, now)
	}
}

func (n Node) printOutcome(page *terminal.Page, label string, o Outcome, now time.Time) {
	switch o.Fate {
	case Deleted:
		after := ""
		if len(o.Holds) > 0 {
			after = ", after being held by " + text.Join(v1alpha1.HoldNames(o.Holds))
		}
		page.Row(terminal.Red, label, "deleted at %s%s", terminal.When(o.At, now), after)
		if o.Reason == v1alpha1.ReasonFinalizerPending {
			page.Row(terminal.Plain, "", "%s", o.Message)
		}
		if len(o.LeftBehind) > 0 {
			page.Row(terminal.Plain, "left behind", "%s", strings.Join(o.LeftBehind, "; "))
		}
	case FailedOver:
		page.Row(terminal.Yellow, label, "failed over at %s: the Node stays, with the out-of-service taint, and its pods move", terminal.When(o.At, now))
	case Held:
		page.Row(terminal.Yellow, label, "held from %s", terminal.When(o.At, now))
		for _, hold := range o.Holds {
			page.Row(terminal.Plain, "", "%s: %s", hold.Name, hold.Why)
		}
	default:
		kept, decisive := "kept", existence.Decisive(n.Sources)
		if o.Tainted {
			kept = "kept, with the shutdown taint"
		}
		// The source's own words stand in the row above.
		page.Row(terminal.Green, label, "%s. %s", kept, strings.TrimPrefix(o.Message, decisive.Source+": "+text.Sentence(decisive.Message)))
	}
}

func (r *Report) summary() string {
	if len(r.Nodes) == 0 {
		return fmt.Sprintf("No Node of %d is NotReady, so there is nothing to clean up.", r.Ready)
	}
	actual, automatic := map[Fate]int{}, map[Fate]int{}
	for _, node := range r.Nodes {
		actual[node.Outcome.Fate]++
		if node.IfAutomatic != nil {
			node.Outcome = *node.IfAutomatic
		}
		automatic[node.Outcome.Fate]++
	}
	tally := func(fates map[Fate]int) string {
		failedOver := ""
		if fates[FailedOver] > 0 {
			failedOver = fmt.Sprintf("%d failed over, ", fates[FailedOver])
		}
		return fmt.Sprintf("%d deleted, %s%d held, %d kept", fates[Deleted], failedOver, fates[Held], fates[Kept])
	}
	summary := fmt.Sprintf("%d of %s NotReady. If nothing changes: %s.", len(r.Nodes), terminal.Count(r.Ready+len(r.Nodes), "Node"), tally(actual))
	if tally(automatic) != tally(actual) {
		summary += " If Automatic: " + tally(automatic) + "."
	}
	return summary
}
