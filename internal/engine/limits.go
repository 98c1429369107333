package engine

import (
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
	// counted is false until the Nodes have been counted once.
	counted bool
	// A stale count may hold Nodes for a second too long. An unsafe one may fail to hold them.
	stale, unsafe bool
	deletions     *lifecycle.Deletions
	recordsFrom   time.Time
}

// resumeLimits goes on from what the last leader stored.
func (e *Engine) resumeLimits(records []v1alpha1.NodeCleanup) {
	history := e.Memory.History()
	if history.WatchedFrom.IsZero() {
		history.WatchedFrom = e.now().Truncate(time.Microsecond)
		e.Memory.SetHistory(history)
	}
	e.Cluster.RestoreDates(history.Dates)
	e.limits.cluster = lifecycle.NewClusterState(history)
	e.limits.deletions = lifecycle.NewDeletions(history)
	for i := range records {
		record := &records[i]
		node := e.Cluster.Node(record.Spec.NodeName)
		if node != nil && node.UID != record.Spec.NodeUID {
			node = nil
		}
		var departed *nodes.Node
		if node == nil && lifecycle.MayBeFollowed(&record.Status, e.now()) {
			departed = e.Cluster.Departed(nodes.KeyOf(record))
		}
		e.limits.deletions.Note(record.Spec.NodeUID, node, departed, &record.Status, e.now())
	}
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
	// A count with no policies yet would take every mass failure for over.
	if e.limits.stale && e.policies.Load() != nil {
		e.recountLocked()
	}
}

func (e *Engine) recountLocked() {
	l := &e.limits
	cluster, policies := e.Cluster.Nodes(), e.policies.current().Set
	l.deletions.Reassign(policies)
	var changed []*nodes.Node
	l.cluster, changed = l.cluster.Next(e.now(), cluster, policies, l.deletions)
	l.deletions.Prune(l.cluster, e.now())
	l.counted = true
	l.stale, l.unsafe = false, false
	e.Memory.SetHistory(nodes.History{
		WatchedFrom:  e.Memory.History().WatchedFrom,
		Dates:        nodes.Dates(cluster),
		MassFailures: l.cluster.MassFailures(),
		Removals:     l.deletions.Removals(),
	})
	for _, node := range changed {
		e.Scheduler.Enqueue(node.Key())
	}
}

// limitRecords has the oldest records of deleted Nodes removed, if there are too many.
func (e *Engine) limitRecords() {
	if e.MostRecords == 0 {
		return
	}
	var times []time.Time
	for record := range e.Cluster.EachRecord() {
		if at := record.Status.DeletedAt; at != nil {
			times = append(times, at.Time)
		}
	}
	if len(times) <= e.MostRecords {
		return
	}
	slices.SortFunc(times, time.Time.Compare)
	from := times[len(times)-e.MostRecords]
	e.limits.mu.Lock()
	e.limits.recordsFrom = from
	e.limits.mu.Unlock()
	for record := range e.Cluster.EachRecord() {
		if at := record.Status.DeletedAt; at != nil && at.Time.Before(from) {
			e.Scheduler.EnqueueLast(nodes.KeyOf(record))
		}
	}
}

// decideWithinLimits runs the state machine and books its outcome in one step, so that two Nodes never take the same place under a limit.
func (e *Engine) decideWithinLimits(uid types.UID, snapshot lifecycle.Snapshot) lifecycle.Decision {
	l := &e.limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.counted || l.unsafe && snapshot.Record != nil && snapshot.Record.Status.Confirmations > 0 {
		e.recountLocked()
	}
	snapshot.Now, snapshot.ClusterState, snapshot.Deletions = e.now(), l.cluster, l.deletions
	snapshot.RecordsFrom = l.recordsFrom
	decision, wasLeaving := lifecycle.Decide(snapshot), l.deletions.Leaving(uid)
	if decision.Need == lifecycle.NeedNothing && l.deletions.Note(uid, snapshot.Node, snapshot.Departed, decision.Status, snapshot.Now) {
		// The next count stores the removal.
		l.stale = true
		e.touch()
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
