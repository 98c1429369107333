package plan

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/engine"
	"nodecleanup.dev/node-cleanup/internal/engine/offline"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/source/registry"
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
	// FailedOver means that the Node stays, and that its pods move.
	FailedOver Fate = "FailedOver"
	Kept       Fate = "Kept"
)

// Outcome is what would become of a Node if nothing changed.
type Outcome struct {
	Fate Fate `json:"fate"`
	// At is when the Node would be deleted or failed over, or from when it would be held.
	At      time.Time       `json:"at,omitzero"`
	Reason  v1alpha1.Reason `json:"reason,omitempty"`
	Message string          `json:"message,omitempty"`
	// Holds keep a held Node. For a deleted one, they are those that end by themselves first.
	Holds []v1alpha1.HoldDetail `json:"holds,omitempty"`
	// Tainted is true if a kept Node would get the shutdown taint.
	Tainted    bool     `json:"tainted,omitempty"`
	LeftBehind []string `json:"leftBehind,omitempty"`
}

// world is the cluster at the start of a forecast, and what is taken to stay true of it.
type world struct {
	now     time.Time
	nodes   []*nodes.Node
	records []v1alpha1.NodeCleanup
	known   interface {
		offline.Facts
		EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember
	}
	// replay returns the sources on the forecast's clock.
	replay func(now func() time.Time) *registry.Builder
}

// forecast runs the engine on a virtual clock. All Nodes move together, since they share limits.
type forecast struct {
	*world
	*engine.Engine
	outcomes map[types.UID]Outcome
	// The outcomes of open Nodes may yet change with time, and those of waiting ones with another Node's deletion. All others are final.
	open, waiting map[types.UID]bool
	queue         queue
	leftEtcd      map[types.UID]bool
	err           error
}

// forecast returns an outcome for each NotReady Node. It changes nothing in the cluster.
func (w *world) forecast(ctx context.Context, policies policy.Set) (map[types.UID]Outcome, error) {
	f := &forecast{world: w, outcomes: map[types.UID]Outcome{}, open: map[types.UID]bool{}, waiting: map[types.UID]bool{}, leftEtcd: map[types.UID]bool{}}
	for _, node := range w.nodes {
		if !node.IsReady() {
			f.open[node.UID] = true
		}
	}
	clock := offline.NewClock(w.now)
	sources := w.replay(clock.Now)
	// Within an hour every machine that can be remembered is.
	sources.SettledAt = w.now.Add(time.Hour)
	cluster := offline.NewCluster(w.known, sources.Leases, w.nodes, w.records)
	scheduler := offline.NewScheduler(ctx, clock, func(key nodes.Key) time.Time { return f.step(ctx, key) })
	f.Engine = engine.Start(ctx, engine.Config{Cluster: cluster, Sources: sources, Etcd: f, Scheduler: scheduler, Memory: sources.Memory}, w.records)
	cluster.OnChange = f.NodeChanged
	f.SetPolicies(ctx, policies)
	clock.RunUntil(w.now.Add(horizon), func() bool { return len(f.open) == 0 || f.err != nil || ctx.Err() != nil })
	return f.outcomes, cmp.Or(f.err, ctx.Err())
}

// step makes one pass over a Node whose outcome is not final, and returns when the next is due.
func (f *forecast) step(ctx context.Context, key nodes.Key) time.Time {
	if !f.open[key.UID] && !f.waiting[key.UID] {
		return time.Time{}
	}
	result := f.Reconcile(ctx, key)
	outcome := f.outcomeOf(key, result)
	f.outcomes[key.UID], f.err = outcome, result.Err
	delete(f.waiting, key.UID)
	if f.open[key.UID] = true; !f.settled(result) {
		if f.mustQueue(key, result.Status) {
			delete(f.open, key.UID)
			return time.Time{}
		}
		return result.WakeAt
	}
	delete(f.open, key.UID)
	if next, ok := f.queue.leave(key); ok {
		f.open[next.UID] = true
		f.Scheduler.Enqueue(next)
	}
	if outcome.Fate == Deleted {
		maps.Copy(f.open, f.waiting)
		clear(f.waiting)
	} else if outcome.Fate == Held && slices.ContainsFunc(result.Status.Holds, dependsOnOthers) {
		f.waiting[key.UID] = true
	}
	return result.WakeAt
}

// mustQueue says whether the rate limit holds the Node behind two hours' worth of others.
func (f *forecast) mustQueue(key nodes.Key, status *v1alpha1.NodeCleanupStatus) bool {
	if status == nil || !slices.Equal(status.Holds, []v1alpha1.Hold{v1alpha1.HoldRateLimited}) {
		return false
	}
	return !f.queue.join(key, status.Policy, 2*int(*f.Policies().Named(status.Policy).Spec.Limits.DeletionsPerHour))
}

// settled says whether time alone will change nothing more.
func (f *forecast) settled(result engine.Result) bool {
	status, end := result.Status, f.now.Add(horizon)
	switch {
	case status == nil:
		return result.WakeAt.IsZero()
	case status.Reason == v1alpha1.ReasonUnreadable:
		return true
	case status.Phase == v1alpha1.PhaseDeleted, status.Phase == v1alpha1.PhaseFailedOver && status.Reason != v1alpha1.ReasonMachineRunning && result.Answer != nil:
		return true
	case result.Answer == nil, result.Ask != nil, f.Stale():
		return false
	case slices.ContainsFunc(existence.Doubts(status.Sources), func(d v1alpha1.Doubt) bool { return d.Reason == v1alpha1.ReasonSurveyPending }):
		return false
	case status.Phase == v1alpha1.PhaseHeld:
		earliest := cmp.Or(status.EarliestDeletion, status.EarliestFailover)
		return earliest == nil || earliest.After(end)
	}
	// An answer that came early for the fast track's sake is followed by another.
	early := result.Answer.At.Before(status.NotReadySince.Add(f.Policies().Named(status.Policy).NotReadyFor))
	return status.Phase == v1alpha1.PhaseWatching && !early && (status.Reason != v1alpha1.ReasonAwaitingTimeout || result.Answer.GoneAt.After(end))
}

func (f *forecast) outcomeOf(key nodes.Key, result engine.Result) Outcome {
	status, before, now := result.Status, f.outcomes[key.UID], f.Scheduler.Now()
	if status == nil {
		if p, _ := f.Policies().Governing(cmp.Or(f.Cluster.Node(key.Name), &nodes.Node{})); p != nil {
			return Outcome{Fate: Kept, Message: "The Node has not been NotReady for " + string(p.Spec.NotReadyFor) + " yet."}
		}
		return Outcome{Fate: Kept, Message: "No policy selects the Node."}
	}
	outcome := Outcome{Fate: Kept, Reason: status.Reason, Message: status.Message, Tainted: result.Marks.Shutdown}
	switch status.Phase {
	case v1alpha1.PhaseDeleted:
		outcome.Fate, outcome.At, outcome.Holds, outcome.LeftBehind, outcome.Tainted = Deleted, now, before.Holds, status.LeftBehind, false
	case v1alpha1.PhaseFailedOver:
		outcome.Fate, outcome.At, outcome.Holds = FailedOver, status.Failover.StartedAt.Time, before.Holds
	case v1alpha1.PhaseDraining, v1alpha1.PhaseConfirming:
		outcome.Holds = before.Holds
	case v1alpha1.PhaseHeld:
		if outcome.Fate, outcome.At, outcome.Holds = Held, now, status.HoldDetails; before.Fate == Held {
			outcome.At = before.At
		}
	}
	return outcome
}

// EtcdMember implements engine.Etcd.
func (f *forecast) EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember {
	if f.leftEtcd[node.UID] {
		return lifecycle.EtcdMember{}
	}
	return f.known.EtcdMember(ctx, p, node, cluster)
}

// RemoveEtcdMember implements engine.Etcd, with a note.
func (f *forecast) RemoveEtcdMember(_ context.Context, _ *policy.Policy, node *nodes.Node, _ []*nodes.Node, _ string) error {
	f.leftEtcd[node.UID] = true
	return nil
}

func dependsOnOthers(hold v1alpha1.Hold) bool {
	return hold == v1alpha1.HoldMassFailure || hold == v1alpha1.HoldControlPlane || hold == v1alpha1.HoldRateLimited
}
