package status

import (
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxNamesLength is how much of a command the names of Nodes may take, before a selector or a placeholder stands for them.
const maxNamesLength = 120

const approve = "kubectl node-cleanup approve "

// Choice is a command that changes what happens next.
type Choice struct {
	Purpose Purpose `json:"purpose"`
	Command string  `json:"command"`
}

// Purpose is what a person would run a command for.
type Purpose string

// The purposes.
const (
	// ToGoNow lets Nodes go that would go in any case, once their holds have ended.
	ToGoNow Purpose = "to go now"
	// ToReview shows what an approval would lift for the Nodes that wait for a person. Without its --dry-run, the command approves them.
	ToReview Purpose = "to review"
	// ToKeep stops what is due.
	ToKeep Purpose = "to keep"
	// IfScrapped is for the person who knows that a machine is gone for good.
	IfScrapped Purpose = "if scrapped"
	ForDetails Purpose = "details"
)

// choicesFor needs all Nodes that are down, since a selector can reach beyond its group.
func choicesFor(group outlook.Group, down []outlook.Node) []Choice {
	var choices []Choice
	if delayed := namesOf(group, isOnlyDelayed); len(delayed) > 0 {
		choices = append(choices, Choice{Purpose: ToGoNow, Command: goNowCommand(group, delayed, down)})
	}
	// An approval of these may put data at risk, so the command that a tired person pastes only shows that.
	if waiting := namesOf(group, needsApproval); len(waiting) > 0 {
		choices = append(choices, Choice{Purpose: ToReview, Command: approveCommand(group, waiting) + " --dry-run"})
	}
	if going := namesOf(group, isGoing); len(going) > 0 {
		choices = append(choices, Choice{Purpose: ToKeep, Command: keepCommand(group, going)})
	}
	if doubtful := namesOf(group, mayBeScrapped); len(doubtful) > 0 {
		choices = append(choices, Choice{Purpose: IfScrapped, Command: "kubectl node-cleanup retire " + namesOrPlaceholder(doubtful)})
	}
	return append(choices, Choice{Purpose: ForDetails, Command: "kubectl node-cleanup explain " + group.Next[0].Nodes[0]})
}

func namesOf(group outlook.Group, fits func(outlook.Node) bool) []string {
	var names []string
	for _, node := range group.Nodes {
		if fits(node) {
			names = append(names, node.Name)
		}
	}
	return names
}

// isOnlyDelayed leaves out a Node that has just been retired, whose holds are as good as lifted.
func isOnlyDelayed(node outlook.Node) bool { return node.Approvable && node.IsDue() && !node.Assumed }

func needsApproval(node outlook.Node) bool { return node.Approvable && !node.IsDue() }

func isGoing(node outlook.Node) bool { return node.IsDue() || node.Phase == v1alpha1.PhaseDraining }

// mayBeScrapped says whether the Node stays for want of what only a person may know.
func mayBeScrapped(node outlook.Node) bool {
	if slices.ContainsFunc(node.Holds, func(hold v1alpha1.Hold) bool { return !hold.Approvable() }) {
		return false
	}
	switch node.Machine {
	case lifecycle.MachineSilent, lifecycle.MachineUnknown, lifecycle.MachineOff, lifecycle.MachineStopped:
		return true
	case lifecycle.MachinePresumed:
		// On a presumption, an approval would leave the volumes attached.
		return slices.Contains(node.Holds, v1alpha1.HoldStorage)
	}
	return false
}

func fitACommand(names []string) bool { return len(strings.Join(names, " ")) <= maxNamesLength }

func namesOrPlaceholder(names []string) string {
	if !fitACommand(names) {
		return "NODE..."
	}
	return strings.Join(names, " ")
}

// goNowCommand names the hold if it cannot name the Nodes, so that it lifts nothing that needs a person's judgement.
func goNowCommand(group outlook.Group, delayed []string, down []outlook.Node) string {
	command := approveCommand(group, delayed)
	if fitACommand(delayed) {
		return command
	}
	first := group.Nodes[slices.IndexFunc(group.Nodes, isOnlyDelayed)]
	hold := first.HeldBy[0]
	// MassFailure only delays a Node that is not found, but keeps one that is presumed gone. No selector tells those apart.
	wouldGoTooSoon := func(node outlook.Node) bool {
		isInReach := group.Policy == "" || node.Policy == group.Policy
		return isInReach && needsApproval(node) && slices.Equal(node.HeldBy, []v1alpha1.Hold{hold})
	}
	if slices.ContainsFunc(down, wouldGoTooSoon) {
		return approve + namesOrPlaceholder(delayed)
	}
	return command + " --hold " + string(hold)
}

// approveCommand may take in other held Nodes if it cannot name these. It then lists them all, and asks first.
func approveCommand(group outlook.Group, held []string) string {
	if fitACommand(held) {
		return approve + strings.Join(held, " ")
	}
	selection := "--all"
	if len(group.Shared) > 0 {
		selection = "-l " + text.ShellWord(group.Shared[0])
	}
	if group.Policy != "" {
		selection += " --policy " + group.Policy
	}
	return approve + selection
}

func keepCommand(group outlook.Group, going []string) string {
	switch {
	case fitACommand(going) && !group.MassFailure:
		return "kubectl annotate node " + strings.Join(going, " ") + " --overwrite " + v1alpha1.AnnotationOptOut + "=true"
	case group.Policy == "":
		return policy.PauseCommand("--all")
	}
	return policy.PauseCommand(group.Policy)
}
