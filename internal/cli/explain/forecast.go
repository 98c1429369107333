package explain

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/cli/terminal"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/outlook"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// addForecast says when a NotReady Node goes.
func (f Facts) addForecast(r *Report, policies policy.Set) {
	var history nodes.History
	if f.Memory != nil {
		history = f.Memory.History()
	}
	// The Node and its own records were read a moment apart from the lists, and come last so that they count.
	cluster := outlook.Rebuild(f.Now, append(slices.Clone(f.Cluster), f.Node), slices.Concat(f.Records, f.History), policies, history)
	down := cluster.Down()
	node := down[slices.IndexFunc(down, func(node outlook.Node) bool { return node.Name == f.Node.Name })]

	r.Forecast = &node.Forecast
	r.MachineState = node.Machine
	r.LastTurn = node.LastTurn
	if !node.IsDue() {
		return
	}
	if node.Fate == lifecycle.FailedOver {
		r.EarliestFailover = node.At
	} else {
		r.EarliestDeletion = node.At
	}
}

// describeForecast returns the label and the value of the summary's last row. The value is empty for a Node that is Ready or deleted.
func (r *Report) describeForecast() (label, value string) {
	forecast := r.Forecast
	switch {
	case forecast == nil || r.Phase == v1alpha1.PhaseDeleted:
		return "", ""
	case !r.EarliestFailover.IsZero():
		return "earliest failover", r.describeTime()
	case !r.EarliestDeletion.IsZero():
		return "earliest deletion", r.describeTime()
	}
	return "earliest deletion", r.whyNoTime()
}

func (r *Report) describeTime() string {
	forecast := r.Forecast
	if forecast.Assumed && r.Retirement != nil {
		return "as soon as a check finds no sign of life"
	}
	said := terminal.When(forecast.At, r.At)
	if len(forecast.Holds) > 0 {
		said += ", after being held by " + text.Join(forecast.Holds)
	}
	if forecast.Assumed {
		said += ", if its machine is gone"
	}
	if !forecast.IfTerminated.IsZero() {
		said += fmt.Sprintf("; %s if the provider lists it as terminated", text.Time(forecast.IfTerminated))
	}
	if !r.LastTurn.IsZero() {
		said += fmt.Sprintf("; it queues under deletionsPerHour, and the last turn is at %s", text.Time(r.LastTurn))
	}
	return said
}

func (r *Report) whyNoTime() string {
	forecast := r.Forecast
	switch {
	case forecast.Fate == lifecycle.FailedOver:
		return "none, for as long as the machine exists"
	case forecast.Fate == lifecycle.Deleted:
		return "as soon as the drain ends"
	case r.Paused:
		return "none, as the policy is paused"
	case r.Mode == v1alpha1.ModeDryRun:
		return "none, as the policy is a DryRun"
	case forecast.Fate == lifecycle.Held && r.Phase != v1alpha1.PhaseHeld:
		return "none, as it will be held by " + text.Join(forecast.Holds)
	}
	return "none, as waiting is not enough"
}
