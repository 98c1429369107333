package explain

import (
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/probe"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// State is whether a Node exists, and is Ready.
type State string

// The states.
const (
	Ready    State = "Ready"
	NotReady State = "NotReady"
	Deleted  State = "Deleted"
)

// Report explains one Node.
type Report struct {
	Node     string        `json:"node"`
	At       time.Time     `json:"at"`
	State    State         `json:"state"`
	OptedOut bool          `json:"optedOut,omitempty"`
	Policy   string        `json:"policy,omitempty"`
	Mode     v1alpha1.Mode `json:"mode,omitempty"`
	Paused   bool          `json:"paused,omitempty"`
	// Rivals are the policies that tie with Policy.
	Rivals []string `json:"rivals,omitempty"`

	// Machine is a Ready Node's remembered machine, and IfDestroyed what would follow if that were destroyed now.
	Machine     string `json:"machine,omitempty"`
	IfDestroyed string `json:"ifDestroyed,omitempty"`

	Record           string                   `json:"record,omitempty"`
	Phase            v1alpha1.Phase           `json:"phase,omitempty"`
	Reason           v1alpha1.Reason          `json:"reason,omitempty"`
	Message          string                   `json:"message"`
	Confirmed        string                   `json:"confirmed,omitempty"`
	Sources          []v1alpha1.SourceVerdict `json:"sources,omitempty"`
	Holds            []v1alpha1.HoldDetail    `json:"holds,omitempty"`
	Approved         []v1alpha1.Hold          `json:"approved,omitempty"`
	Retirement       *v1alpha1.Retirement     `json:"retirement,omitempty"`
	LeftBehind       []string                 `json:"leftBehind,omitempty"`
	EarliestDeletion time.Time                `json:"earliestDeletion,omitzero"`
	EarliestFailover time.Time                `json:"earliestFailover,omitzero"`

	// MachineState, Forecast and LastTurn are for a NotReady Node, and are those of the status command.
	MachineState lifecycle.Machine   `json:"machineState,omitempty"`
	Forecast     *lifecycle.Forecast `json:"forecast,omitempty"`
	LastTurn     time.Time           `json:"lastTurn,omitzero"`

	// Leftovers are what deleted Nodes of the name have left. ClaimsThatWouldGo are those that the policy would delete after the Node.
	Leftovers         []v1alpha1.Leftover `json:"leftovers,omitempty"`
	LeftoversOmitted  int32               `json:"leftoversOmitted,omitempty"`
	ClaimsThatWouldGo []string            `json:"claimsThatWouldGo,omitempty"`

	Timeline []Moment `json:"timeline"`
	Next     []Step   `json:"next,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// Step is a command that the user may want next.
type Step struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// Print implements terminal.Report.
func (r *Report) Print(page *terminal.Page) {
	r.printSummary(page)
	if len(r.Sources) > 0 {
		page.Heading("Evidence")
		probe.PrintVerdicts(page, r.Sources)
		for _, doubt := range existence.Doubts(r.Sources) {
			page.Row(terminal.Yellow, string(doubt.Reason), "%s", doubt.Message)
		}
	}
	if len(r.Holds) > 0 {
		page.Heading("Holds")
		for _, hold := range r.Holds {
			page.Row(terminal.Yellow, string(hold.Name), "%s", hold.Why)
		}
	}
	r.printLeftovers(page)
	if len(r.Timeline) > 0 {
		page.Heading("Timeline")
		for _, moment := range r.Timeline {
			page.Row(terminal.Plain, terminal.When(moment.At, r.At), "%s", moment.What)
		}
	}
	if len(r.Warnings) > 0 || len(r.Next) > 0 {
		page.Gap()
	}
	for _, warning := range r.Warnings {
		page.Line(terminal.Red, "%s", warning)
	}
	for _, step := range r.Next {
		page.Line(terminal.Bold, "%s, run: %s", step.Purpose, step.Command)
	}
}

func (r *Report) printSummary(page *terminal.Page) {
	row := func(label, value string) {
		if value != "" {
			page.Row(terminal.Plain, label, "%s", value)
		}
	}
	page.Heading("%s", r.headline())
	row("policy", r.describePolicy())
	row("record", r.Record)
	if r.Phase != "" {
		row("phase", string(r.Phase)+" ("+string(r.Reason)+")")
	}
	row("confirmed", r.Confirmed)
	row("why", r.why())
	row("machine", r.Machine)
	row("if destroyed", r.IfDestroyed)
	if r.OptedOut {
		row("opted out", "yes")
	}
	row("approved", text.Join(r.Approved))
	if r.Retirement != nil {
		row("retired", lifecycle.DescribeRetirement(r.Retirement))
	}
	row("left behind", strings.Join(r.LeftBehind, "; "))
	row(r.describeForecast())
}

func (r *Report) headline() string {
	if r.State == Deleted {
		return r.Node + " was deleted"
	}
	headline := r.Node + " is " + string(r.State)
	if len(r.Holds) > 0 {
		return headline + ", and held by " + text.Join(v1alpha1.HoldNames(r.Holds))
	}
	if r.Phase == v1alpha1.PhaseFailedOver {
		return headline + ", and failed over"
	}
	return headline
}

// why is the record's message. A held Node gets a shorter one, as its holds have a section of their own.
func (r *Report) why() string {
	if r.State == Deleted {
		return withoutAdvice(r.Message)
	}
	if len(r.Holds) == 0 {
		return r.Message
	}
	return "Its machine is " + string(r.MachineState) + ", and the holds below keep the Node as it is."
}

func (r *Report) describePolicy() string {
	description := r.Policy
	if r.Paused {
		description += " (paused)"
	} else if r.Mode != "" {
		description += " (" + string(r.Mode) + ")"
	}
	if len(r.Rivals) > 0 {
		description += ", in conflict with " + strings.Join(r.Rivals, ", ")
	}
	return description
}
