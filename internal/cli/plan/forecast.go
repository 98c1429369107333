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

// knownFacts are what the engine reads of the real cluster during a forecast.
type knownFacts interface {
	offline.Facts
	EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember
}

// world is the cluster at the start of a forecast, and what is taken to stay true of it.
type world struct {
	now     time.Time
	nodes   []*nodes.Node
	records []v1alpha1.NodeCleanup
	known   knownFacts
	// replay returns the sources on the forecast's clock.
	replay func(now func() time.Time) *registry.Builder
}

// forecast runs the engine on a virtual clock. All Nodes move together, since they share limits.
type forecast struct {
	*world
	*engine.Engine
	outcomes map[types.UID]Outcome
	// open holds the Nodes whose outcome may yet change with time.
	open map[types.UID]bool
	// waiting holds the Nodes whose outcome may change when another Node is deleted.
	waiting map[types.UID]bool
	queue   queue
	// leftEtcd holds the Nodes whose etcd member would have been removed by now.
	leftEtcd map[types.UID]bool
	err      error
}

// forecast returns an outcome for each NotReady Node, and changes nothing in the cluster.
func (w *world) forecast(ctx context.Context, policies policy.Set) (map[types.UID]Outcome, error) {
	f := &forecast{
		world:    w,
		outcomes: map[types.UID]Outcome{},
		open:     map[types.UID]bool{},
		waiting:  map[types.UID]bool{},
		leftEtcd: map[types.UID]bool{},
	}
	for _, node := range w.nodes {
		if !node.IsReady() {
			f.open[node.UID] = true
		}
	}

	clock := offline.NewClock(w.now)
	sources := w.replay(clock.Now)
	// Within an hour, the operator has remembered every machine that it can.
	sources.SettledAt = w.now.Add(time.Hour)
	cluster := offline.NewCluster(w.known, sources.Leases, w.nodes, w.records)
	scheduler := offline.NewScheduler(ctx, clock, func(key nodes.Key) time.Time { return f.step(ctx, key) })
	config := engine.Config{Cluster: cluster, Sources: sources, Etcd: f, Scheduler: scheduler, Memory: sources.Memory}
	f.Engine = engine.Start(ctx, config, w.records)
	cluster.OnChange = f.NodeChanged
	f.SetPolicies(ctx, policies)

	done := func() bool {
		return len(f.open) == 0 || f.err != nil || ctx.Err() != nil
	}
	clock.RunUntil(w.end(), done)
	return f.outcomes, cmp.Or(f.err, ctx.Err())
}

// end is the last moment that a forecast looks at.
func (w *world) end() time.Time { return w.now.Add(horizon) }

// step makes one pass over a Node whose outcome is not final, and returns when the next is due.
func (f *forecast) step(ctx context.Context, key nodes.Key) time.Time {
	if !f.open[key.UID] && !f.waiting[key.UID] {
		return time.Time{}
	}
	result := f.Reconcile(ctx, key)
	f.outcomes[key.UID] = f.outcomeOf(key, result)
	f.err = result.Err
	delete(f.waiting, key.UID)
	delete(f.open, key.UID)

	if f.isSettled(result) {
		f.settle(key, result.Status)
		return result.WakeAt
	}
	if isOnlyRateLimited(result.Status) {
		atHead := f.joinQueue(key, result.Status.Policy)
		if !atHead {
			// settle opens the Node again when its turn comes.
			return time.Time{}
		}
	}
	f.open[key.UID] = true
	return result.WakeAt
}

// settle opens the Nodes that were waiting on one whose outcome time alone no longer changes.
func (f *forecast) settle(key nodes.Key, status *v1alpha1.NodeCleanupStatus) {
	if next, ok := f.queue.leave(key); ok {
		f.open[next.UID] = true
		f.Scheduler.Enqueue(next)
	}
	switch f.outcomes[key.UID].Fate {
	case Deleted:
		maps.Copy(f.open, f.waiting)
		clear(f.waiting)
	case Held:
		if slices.ContainsFunc(status.Holds, dependsOnOthers) {
			f.waiting[key.UID] = true
		}
	}
}

func isOnlyRateLimited(status *v1alpha1.NodeCleanupStatus) bool {
	return status != nil && slices.Equal(status.Holds, []v1alpha1.Hold{v1alpha1.HoldRateLimited})
}

// joinQueue lines a Node up for its policy's rate limit. The head of the queue is two hours' worth of deletions.
func (f *forecast) joinQueue(key nodes.Key, policyName string) (atHead bool) {
	perHour := *f.Policies().Named(policyName).Spec.Limits.DeletionsPerHour
	return f.queue.join(key, policyName, 2*int(perHour))
}

// isSettled says whether time alone will change nothing more about a Node.
func (f *forecast) isSettled(result engine.Result) bool {
	status := result.Status
	if status == nil {
		return result.WakeAt.IsZero()
	}
	if status.Reason == v1alpha1.ReasonUnreadable || status.Phase == v1alpha1.PhaseDeleted {
		return true
	}
	if result.Answer == nil {
		return false
	}
	// A failover lasts for as long as the machine stays off.
	if status.Phase == v1alpha1.PhaseFailedOver && status.Reason != v1alpha1.ReasonMachineRunning {
		return true
	}
	if result.Ask != nil || f.Stale() || awaitsSurvey(status) {
		return false
	}

	switch status.Phase {
	case v1alpha1.PhaseHeld:
		earliest := cmp.Or(status.EarliestDeletion, status.EarliestFailover)
		return earliest == nil || earliest.After(f.end())
	case v1alpha1.PhaseWatching:
		return f.staysWatched(result)
	default:
		return false
	}
}

func awaitsSurvey(status *v1alpha1.NodeCleanupStatus) bool {
	return slices.ContainsFunc(existence.Doubts(status.Sources), func(doubt v1alpha1.Doubt) bool {
		return doubt.Reason == v1alpha1.ReasonSurveyPending
	})
}

// staysWatched says whether the sources' answer keeps a Node in Watching until the forecast ends.
func (f *forecast) staysWatched(result engine.Result) bool {
	status := result.Status
	// An answer that came early for the fast track's sake is followed by another.
	usualFirstCheck := status.NotReadySince.Add(f.Policies().Named(status.Policy).NotReadyFor)
	if result.Answer.At.Before(usualFirstCheck) {
		return false
	}
	if status.Reason == v1alpha1.ReasonAwaitingTimeout {
		return result.Answer.GoneAt.After(f.end())
	}
	return true
}

// EtcdMember implements engine.Etcd.
func (f *forecast) EtcdMember(ctx context.Context, p *policy.Policy, node *nodes.Node, cluster []*nodes.Node) lifecycle.EtcdMember {
	if f.leftEtcd[node.UID] {
		return lifecycle.EtcdMember{}
	}
	return f.known.EtcdMember(ctx, p, node, cluster)
}

// RemoveEtcdMember implements engine.Etcd. A forecast only notes the removal.
func (f *forecast) RemoveEtcdMember(_ context.Context, _ *policy.Policy, node *nodes.Node, _ []*nodes.Node, _ string) error {
	f.leftEtcd[node.UID] = true
	return nil
}

// dependsOnOthers says whether another Node's deletion may end the hold.
func dependsOnOthers(hold v1alpha1.Hold) bool {
	return hold == v1alpha1.HoldMassFailure || hold == v1alpha1.HoldControlPlane || hold == v1alpha1.HoldRateLimited
}
