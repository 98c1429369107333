package plan

import (
	"cmp"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// The fates that an Outcome can have.
const (
	Deleted    = lifecycle.Deleted
	Held       = lifecycle.Held
	FailedOver = lifecycle.FailedOver
	Kept       = lifecycle.Kept
)

// Outcome is what would become of a Node if nothing changed.
type Outcome struct {
	Fate lifecycle.Fate `json:"fate"`
	// Earliest is the forecast of the Node's record, which status and explain show too. The drain and the other Nodes' turns can make At later.
	Earliest time.Time `json:"earliest,omitzero"`
	// At is when the Node would be deleted or failed over, or from when it would be held.
	At      time.Time       `json:"at,omitzero"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Holds keep a held Node. For a deleted one, they are those that end by themselves first.
	Holds []v1alpha1.HoldDetail `json:"holds,omitempty"`
	// Tainted is true if a kept Node would get the shutdown taint.
	Tainted    bool     `json:"tainted,omitempty"`
	LeftBehind []string `json:"leftBehind,omitempty"`
	// ClaimsThatWouldGo are those that deleteLocalClaims would delete after the Node.
	ClaimsThatWouldGo []string `json:"claimsThatWouldGo,omitempty"`
}

func (o Outcome) rounded() Outcome {
	if o.Fate == Held || o.Fate == Kept {
		o.Earliest = time.Time{}
	}
	o.Earliest = o.Earliest.UTC().Truncate(time.Second)
	o.At = o.At.UTC().Truncate(time.Second)
	return o
}

// outcomeOf says where a Node stands after a pass.
func (f *forecast) outcomeOf(key nodes.Key, result engine.Result) Outcome {
	status := result.Status
	if status == nil {
		return f.outcomeWithoutRecord(key)
	}
	before := f.outcomes[key.UID]
	outcome := Outcome{Fate: Kept, Reason: status.Reason, Message: status.Message, Tainted: result.Marks.Shutdown}
	outcome.Earliest = cmp.Or(before.Earliest, lifecycle.RecordedForecast(status).At)
	switch status.Phase {
	case v1alpha1.PhaseDeleted:
		outcome.Fate = Deleted
		outcome.At = f.Scheduler.Now()
		outcome.Holds = before.Holds
		outcome.LeftBehind = status.LeftBehind
		outcome.ClaimsThatWouldGo = lifecycle.ClaimsThatWouldGo(status, f.Policies().Named(status.Policy))
		outcome.Tainted = false
	case v1alpha1.PhaseFailedOver:
		outcome.Fate = FailedOver
		outcome.At = status.Failover.StartedAt.Time
		outcome.Holds = before.Holds
	case v1alpha1.PhaseDraining, v1alpha1.PhaseConfirming:
		outcome.Holds = before.Holds
	case v1alpha1.PhaseHeld:
		outcome.Fate = Held
		outcome.At = f.Scheduler.Now()
		outcome.Holds = status.HoldDetails
		if before.Fate == Held {
			outcome.At = before.At
		}
	}
	return outcome
}

func (f *forecast) outcomeWithoutRecord(key nodes.Key) Outcome {
	node := cmp.Or(f.Cluster.Node(key.Name), &nodes.Node{})
	p, _ := f.Policies().Governing(node)
	if p == nil {
		return Outcome{Fate: Kept, Message: "No policy selects the Node."}
	}
	return Outcome{Fate: Kept, Message: "The Node has not been NotReady for " + string(p.Spec.NotReadyFor) + " yet."}
}
