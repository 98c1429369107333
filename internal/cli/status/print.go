package status

import (
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// ScreenLines is the height that the text tries to stay within. Its width is ScreenColumns.
	ScreenLines = 40
	// maxShown is how many groups, and items of each section, are shown if there is room.
	maxShown = 4
	maxSteps = 5
	maxNamed = 3
)

// Print implements terminal.Report.
func (r *Report) Print(page *terminal.Page) {
	shown := maxShown
	for shown > 1 && r.height(shown) > ScreenLines {
		shown--
	}
	r.print(screen{page}, shown)
}

func (r *Report) height(shown int) int {
	var draft terminal.Page
	r.print(screen{&draft}, shown)
	return strings.Count(draft.String(), "\n")
}

func (r *Report) print(s screen, shown int) {
	if r.OperatorProblem != "" {
		s.paragraph(terminal.Red, r.OperatorProblem)
	}
	s.paragraph(terminal.Bold, r.headline())
	for _, group := range r.fewGroups(shown) {
		r.printGroup(s, group)
	}
	printItems(s, "Wrong deletes", r.WrongDeletes, shown)
	printItems(s, "Stranded pods", r.StrandedPods, shown)
	printItems(s, "Policies", r.Policies, shown)
	printItems(s, "Could not be read", r.Unread, len(r.Unread))
}

func (r *Report) headline() string {
	hasMore := len(r.WrongDeletes)+len(r.StrandedPods)+len(r.Policies)+len(r.Unread) > 0 || r.OperatorProblem != ""
	switch {
	case r.Nodes == 0:
		return fmt.Sprintf("Known to be down: %s.", text.Count(r.Down, "Node"))
	case r.Down > 0:
		return fmt.Sprintf("Down: %d of %s, as of %s.", r.Down, text.Count(r.Nodes, "Node"), text.Time(r.At))
	case hasMore:
		return fmt.Sprintf("No Node of %d is down.", r.Nodes)
	}
	return fmt.Sprintf("No Node of %d is down, and nothing needs a person.", r.Nodes)
}

// titled is a Group with its heading.
type titled struct {
	Group
	title string
}

// fewGroups merges the least urgent groups into the last that is shown.
func (r *Report) fewGroups(shown int) []titled {
	var few []titled
	var rest []outlook.Node
	for i, group := range r.Groups {
		if i < shown-1 || len(r.Groups) == shown {
			few = append(few, titled{group, r.titleOf(group)})
		} else {
			rest = append(rest, group.Nodes...)
		}
	}
	if len(rest) == 0 {
		return few
	}
	merged := r.withDetails(outlook.SumUp(rest))
	const title = "%s in %d separate failures, the first at %s"
	return append(few, titled{merged, fmt.Sprintf(title, text.Count(len(rest), "Node"), len(r.Groups)-len(few), r.when(merged.Since))})
}

func (r *Report) titleOf(group Group) string {
	title := text.Count(len(group.Nodes), "Node")
	if len(group.Nodes) == 1 {
		title = group.Nodes[0].Name
	}
	if group.MassFailure {
		title = "Mass failure: " + title
	}
	if group.Policy != "" {
		title += " of the policy " + group.Policy
	}
	return title + ", down since " + r.when(group.Since)
}

// when leaves the date out of a time of today, which the headline has.
func (r *Report) when(at time.Time) string {
	stamp := strings.TrimPrefix(text.Time(at), r.At.Format(time.DateOnly)+"T")
	away := at.Sub(r.At)
	if away > 0 {
		return fmt.Sprintf("%s (in %s)", stamp, duration.HumanDuration(away))
	}
	return fmt.Sprintf("%s (%s ago)", stamp, duration.HumanDuration(-away))
}

func (r *Report) printGroup(s screen, group titled) {
	s.Gap()
	s.paragraph(terminal.Bold, group.title)
	if len(group.Shared) > 0 {
		s.row(terminal.Plain, "shared", strings.Join(group.Shared, ", "))
	}
	s.row(terminal.Plain, "machines", group.DescribeMachines())
	if len(group.Workloads) > 0 {
		s.row(terminal.Plain, "workloads", listWorkloads(group.Workloads))
	}
	r.printSteps(s, group.Group)
	for _, choice := range group.Choices {
		s.command(string(choice.Purpose), choice.Command)
	}
}

func listWorkloads(workloads []Workload) string {
	names := make([]string, len(workloads))
	for i, workload := range workloads {
		names[i] = workload.String()
	}
	return text.List(names, maxNamed)
}

var stylesByFate = map[lifecycle.Fate]terminal.Style{
	lifecycle.Deleted:    terminal.Red,
	lifecycle.FailedOver: terminal.Red,
	lifecycle.Held:       terminal.Yellow,
}

func (r *Report) printSteps(s screen, group Group) {
	unnamed := len(group.Nodes)
	for _, step := range group.Next[:min(len(group.Next), maxSteps)] {
		said := step.Describe(r.when)
		if len(group.Nodes) > 1 {
			said += ": " + fewNames(step.Nodes)
		}
		s.row(stylesByFate[step.Fate], "next", said)
		unnamed -= len(step.Nodes)
	}
	if unnamed > 0 {
		s.row(terminal.Plain, "next", fmt.Sprintf("for the other %d, see -o json", unnamed))
	}
}

// fewNames lists fewer names if they are long, as a cloud's often are.
func fewNames(names []string) string {
	const maxLength = 60
	if list := text.List(names, maxNamed); len(list) <= maxLength {
		return list
	}
	return text.List(names, 1)
}

func printItems(s screen, heading string, items []Item, shown int) {
	if len(items) == 0 {
		return
	}
	s.Heading("%s", heading)
	for _, item := range items[:min(len(items), shown)] {
		s.item(item.Name + ": " + item.Message)
	}
	if more := len(items) - shown; more > 0 {
		s.item(fmt.Sprintf("For %d more, see -o json.", more))
	}
}
