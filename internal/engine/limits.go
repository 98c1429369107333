package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// limits is what one Node's fate depends on in all the others.
type limits struct {
	mu      sync.Mutex
	cluster *lifecycle.ClusterState
	// A stale count may hold Nodes for a second too long. An unsafe one may fail to hold them.
	stale, unsafe bool
	deletions     lifecycle.Deletions
	recordsFrom   time.Time
}

func (l *limits) outdate(unsafe bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stale, l.unsafe = true, l.unsafe || unsafe
}

func (l *limits) freePlace(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletions.FreePlace(uid)
}

// Stale says whether Nodes have changed in a way that the holds have yet to follow.
func (e *Engine) Stale() bool {
	e.limits.mu.Lock()
	defer e.limits.mu.Unlock()
	return e.limits.stale
}

func (e *Engine) recount() {
	e.limits.mu.Lock()
	defer e.limits.mu.Unlock()
	if e.limits.stale {
		e.recountLocked()
	}
}

func (e *Engine) recountLocked() {
	l := &e.limits
	var changed []*nodes.Node
	l.cluster, changed = cmp.Or(l.cluster, &lifecycle.ClusterState{}).Next(e.now(), e.Cluster.Nodes(), e.policies.current().Set)
	l.stale, l.unsafe = false, false
	for _, node := range changed {
		e.Scheduler.Enqueue(node.Key())
	}
}

// limitRecords has the oldest records of deleted Nodes removed, if there are too many.
func (e *Engine) limitRecords() {
	if e.MostRecords == 0 {
		return
	}
	deleted := slices.DeleteFunc(e.Cluster.Records(""), func(r v1alpha1.NodeCleanup) bool { return r.Status.DeletedAt == nil })
	if len(deleted) <= e.MostRecords {
		return
	}
	times := make([]time.Time, len(deleted))
	for i := range deleted {
		times[i] = deleted[i].Status.DeletedAt.Time
	}
	slices.SortFunc(times, time.Time.Compare)
	from := times[len(times)-e.MostRecords]
	e.limits.mu.Lock()
	e.limits.recordsFrom = from
	e.limits.mu.Unlock()
	for i := range deleted {
		if deleted[i].Status.DeletedAt.Time.Before(from) {
			e.Scheduler.EnqueueLast(nodes.KeyOf(&deleted[i]))
		}
	}
}

// decideWithinLimits runs the state machine and books its outcome in one step, so that two Nodes never take the same place under a limit.
func (e *Engine) decideWithinLimits(uid types.UID, snapshot lifecycle.Snapshot) lifecycle.Decision {
	l := &e.limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cluster == nil || l.unsafe && snapshot.Record != nil && snapshot.Record.Status.Confirmations > 0 {
		e.recountLocked()
	}
	snapshot.Now, snapshot.ClusterState, snapshot.Deletions = e.now(), l.cluster, &l.deletions
	snapshot.RecordsFrom = l.recordsFrom
	decision, wasLeaving := lifecycle.Decide(snapshot), l.deletions.Leaving(uid)
	if decision.Need == lifecycle.NeedNothing {
		l.deletions.Note(uid, snapshot.Node, decision.Status, snapshot.Now)
	}
	if decision.Stalled {
		l.deletions.FreePlace(uid)
	}
	if wasLeaving && !l.deletions.Leaving(uid) {
		for _, node := range e.Cluster.Nodes() {
			if node.ControlPlane && !node.IsReady() {
				e.Scheduler.Enqueue(node.Key())
			}
		}
	}
	return decision
}
