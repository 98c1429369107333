package plan

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/survey"
)

// horizon is how far ahead a forecast looks.
const horizon = 7 * 24 * time.Hour

// Fate is where a Node ends up.
type Fate string

// The fates.
const (
	Deleted Fate = "Deleted"
	// Held means that the machine is confirmed gone, and that a hold keeps the Node.
	Held Fate = "Held"
	Kept Fate = "Kept"
)

// Outcome is what would become of a Node if nothing changed.
type Outcome struct {
	Fate Fate `json:"fate"`
	// At is when the Node would be deleted, or from when it would be held.
	At      time.Time       `json:"at,omitzero"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Holds keep a held Node. For a deleted one, they are those that end by themselves first.
	Holds []v1alpha1.HoldDetail `json:"holds,omitempty"`
	// Tainted is true if a kept Node would get the shutdown taint.
	Tainted    bool     `json:"tainted,omitempty"`
	LeftBehind []string `json:"leftBehind,omitempty"`
}

// suspect is a NotReady Node, and what is taken to stay true of it.
type suspect struct {
	gather.Case
	reply survey.Reply
	// renewing is true if the kubelet renews its Lease.
	renewing bool
}

// world is the cluster at the start of a forecast.
type world struct {
	now      time.Time
	nodes    []*nodes.Node
	records  []v1alpha1.NodeCleanup
	suspects []*suspect
	// meet adds a fact to a case. It is called once for each fact, however many forecasts are made.
	meet func(context.Context, *gather.Case, lifecycle.Need) error
}

// forecast runs the state machine on a virtual clock. All Nodes move together, since they share limits.
type forecast struct {
	*world
	clock     time.Time
	policies  policy.Set
	remaining []*nodes.Node
	census    *lifecycle.Census
	ledger    lifecycle.Ledger
}

// future is one suspect on the virtual clock.
type future struct {
	*suspect
	state   lifecycle.Snapshot
	outcome Outcome
	// wakeAt is zero once nothing can change the outcome. settled is true while only another Node's deletion can.
	wakeAt  time.Time
	settled bool
}

// forecast returns an outcome for each suspect. It changes nothing in the cluster.
func (w *world) forecast(ctx context.Context, policies policy.Set) ([]Outcome, error) {
	f := &forecast{world: w, clock: w.now, policies: policies, remaining: slices.Clone(w.nodes)}
	f.census, _ = (&lifecycle.Census{}).Next(f.clock, f.remaining, policies)
	existing := map[types.UID]*nodes.Node{}
	for _, node := range w.nodes {
		existing[node.UID] = node
	}
	for _, record := range w.records {
		f.ledger.Note(record.Spec.NodeUID, existing[record.Spec.NodeUID], &record.Status, f.clock)
	}
	futures := make([]*future, len(w.suspects))
	for i, s := range w.suspects {
		futures[i] = &future{suspect: s, wakeAt: f.clock, state: lifecycle.Snapshot{Node: s.Node, Record: s.Record.DeepCopy(), NoSourceFix: sources.Fix}}
		futures[i].state.Policy, futures[i].state.Rivals = policies.Governing(s.Node)
	}

	for f.advance(futures) {
		if err := f.tick(ctx, futures); err != nil {
			return nil, err
		}
	}
	outcomes := make([]Outcome, len(futures))
	for i, n := range futures {
		outcomes[i] = n.outcome
	}
	return outcomes, nil
}

// advance moves the clock to the next step. It is false once no outcome will change.
func (f *forecast) advance(futures []*future) bool {
	end := f.now.Add(horizon)
	next, open := end, false
	for _, n := range futures {
		if !n.wakeAt.IsZero() && n.wakeAt.Before(end) {
			open = open || !n.settled
			if n.wakeAt.Before(next) {
				next = n.wakeAt
			}
		}
	}
	f.clock = next
	return open
}

func (f *forecast) tick(ctx context.Context, futures []*future) error {
	gone := map[types.UID]bool{}
	for _, n := range futures {
		if n.wakeAt.IsZero() || n.wakeAt.After(f.clock) {
			continue
		}
		if err := f.step(ctx, n); err != nil {
			return err
		}
		if n.state.Node == nil {
			gone[n.UID] = true
		}
	}
	if len(gone) > 0 {
		f.remaining = slices.DeleteFunc(f.remaining, func(node *nodes.Node) bool { return gone[node.UID] })
		f.census, _ = f.census.Next(f.clock, f.remaining, f.policies)
		for _, n := range futures {
			if n.settled && !n.wakeAt.IsZero() {
				n.wakeAt, n.state.AskedAt, n.settled = f.clock, time.Time{}, false
			}
		}
	}
	return ctx.Err()
}

// step decides, and pretends to act and to ask, until the Node has to wait.
func (f *forecast) step(ctx context.Context, n *future) error {
	state := &n.state
	state.Now, state.Census, state.Ledger = f.clock, f.census, &f.ledger
	state.Answer, state.Evicted, state.Lease = nil, nil, n.Lease
	if n.renewing {
		state.Lease = &nodes.Lease{RenewTime: f.clock}
	}
	for {
		decision := lifecycle.Decide(*state)
		if decision.Need != lifecycle.NeedNothing {
			if err := f.learn(ctx, n, decision.Need); err != nil {
				return err
			}
			continue
		}
		f.ledger.Note(n.UID, state.Node, decision.Status, f.clock)
		n.apply(decision)
		if state.Answer != nil {
			state.AskedAt, state.GoneAt = state.Answer.At, state.Answer.GoneAt
		}
		switch {
		case decision.Action == lifecycle.ActionEvict:
			if err := f.learn(ctx, n, lifecycle.NeedTrialEviction); err != nil {
				return err
			}
			state.Evicted = state.Refusals
		case decision.Action == lifecycle.ActionRemoveEtcdMember:
			state.Etcd = &lifecycle.EtcdMember{}
		case decision.Action == lifecycle.ActionDelete:
			state.NoteDeleted()
		case decision.Ask != nil && !decision.Ask.Deleted && (state.Answer == nil || state.Answer.Direct != decision.Ask.Direct):
			state.Answer = new(n.reply.At(f.clock))
			state.Answer.Direct = decision.Ask.Direct
		default:
			n.rest(decision, f.clock, f.now.Add(horizon))
			return nil
		}
	}
}

// learn meets a need from the real cluster.
func (f *forecast) learn(ctx context.Context, n *future, need lifecycle.Need) (err error) {
	switch need {
	case lifecycle.NeedAccess:
		n.state.Access, err = fact(ctx, f.world, n, need, &n.Access)
	case lifecycle.NeedWorkload:
		n.state.Workload, err = fact(ctx, f.world, n, need, &n.Workload)
	case lifecycle.NeedTrialEviction:
		n.state.Refusals, err = fact(ctx, f.world, n, need, &n.Refusals)
	case lifecycle.NeedEtcd:
		n.state.Etcd, err = fact(ctx, f.world, n, need, &n.Etcd)
	default:
		n.state.Lease, err = fact(ctx, f.world, n, need, &n.Lease)
	}
	return err
}

func fact[T any](ctx context.Context, w *world, n *future, need lifecycle.Need, known **T) (*T, error) {
	var err error
	if *known == nil {
		err = w.meet(ctx, &n.Case, need)
	}
	return *known, err
}

// apply writes a decision to the snapshot, as the operator would to the cluster.
func (n *future) apply(decision lifecycle.Decision) {
	state := &n.state
	switch {
	case decision.Status == nil:
		state.Record = nil
	case state.Record == nil || decision.VoidApprovals:
		state.Record = &v1alpha1.NodeCleanup{Status: *decision.Status}
	default:
		state.Record.Status = *decision.Status
	}
	if node := state.Node; node != nil && node.Marks != decision.Marks {
		state.Node = new(*node)
		state.Node.Marks, state.Node.Cordoned = decision.Marks, decision.Marks.Cordon || node.Cordoned && !node.Marks.Cordon
	}
}

// rest notes the outcome so far, and when to look again.
func (n *future) rest(decision lifecycle.Decision, now, end time.Time) {
	n.wakeAt, n.settled = decision.WakeAt, false
	if decision.Ask != nil || !n.wakeAt.IsZero() && !n.wakeAt.After(now) {
		// The operator would go on at once. The clock must move all the same.
		n.wakeAt = now.Add(time.Millisecond)
	}
	status, before := decision.Status, n.outcome
	if status == nil {
		n.outcome = Outcome{Fate: Kept, Message: "No policy selects the Node."}
		if n.state.Policy != nil {
			n.outcome.Message = "The Node has not been NotReady for " + string(n.state.Policy.Spec.NotReadyFor) + " yet."
		}
		return
	}
	n.outcome = Outcome{Fate: Kept, Reason: status.Reason, Message: status.Message, Tainted: decision.Marks.Shutdown}
	answered := n.state.Answer != nil
	switch status.Phase {
	case v1alpha1.PhaseDeleted:
		n.outcome.Fate, n.outcome.At, n.wakeAt = Deleted, now, time.Time{}
		n.outcome.Holds, n.outcome.LeftBehind, n.outcome.Tainted = before.Holds, status.LeftBehind, false
	case v1alpha1.PhaseDraining:
		n.outcome.Holds = before.Holds
	case v1alpha1.PhaseHeld:
		n.outcome.Fate, n.outcome.At, n.outcome.Holds = Held, now, status.HoldDetails
		if before.Fate == Held {
			n.outcome.At = before.At
		}
		if n.settled = answered && (status.EarliestDeletion == nil || status.EarliestDeletion.After(end)); n.settled && !slices.ContainsFunc(status.Holds, dependsOnOthers) {
			n.wakeAt = time.Time{}
		}
	default:
		counting := status.Phase == v1alpha1.PhaseConfirming && status.Reason != v1alpha1.ReasonSurveyPending
		timing := status.Reason == v1alpha1.ReasonAwaitingTimeout && n.state.GoneAt.After(now) && n.state.GoneAt.Before(end)
		if answered && decision.Ask == nil && !counting && !timing {
			n.wakeAt = time.Time{}
		}
	}
}

func dependsOnOthers(hold v1alpha1.Hold) bool {
	return hold == v1alpha1.HoldMassFailure || hold == v1alpha1.HoldControlPlane || hold == v1alpha1.HoldRateLimited
}
