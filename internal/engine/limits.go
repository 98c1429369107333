package engine

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// staleness says how far the count of the Nodes is behind the cluster. A greater value is worse.
type staleness int

const (
	countCurrent staleness = iota
	// countStale may hold Nodes for a second too long, as after a recovery.
	countStale
	// countUnsafe may fail to hold Nodes, as after a failure that makes a mass failure.
	countUnsafe
)

// limits is what one Node's fate depends on in all the others.
type limits struct {
	mu      sync.Mutex
	cluster *lifecycle.ClusterState
	// counted is false until the Nodes have been counted once.
	counted   bool
	staleness staleness
	deletions *lifecycle.Deletions
	// recordsFrom is the time of the oldest deletion whose record is kept, or zero while there is room for all.
	recordsFrom time.Time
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
			// The name now belongs to another Node.
			node = nil
		}
		var departed *nodes.Node
		if node == nil && lifecycle.IsRecentDeletion(&record.Status, e.now()) {
			departed = e.Cluster.Departed(nodes.KeyOf(record))
		}
		e.limits.deletions.Note(record.Spec.NodeUID, node, departed, &record.Status, e.now())
	}
}

// scheduleRecount follows a change to the Nodes or the policies that has left the count that far behind.
func (e *Engine) scheduleRecount(level staleness) {
	e.limits.mu.Lock()
	e.limits.staleness = max(e.limits.staleness, level)
	e.limits.mu.Unlock()
	e.scheduleHousekeeping()
}

func (l *limits) keepRecordsFrom(oldest time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recordsFrom = oldest
}

// freePlace gives up a Node's place under the rate limit.
func (l *limits) freePlace(uid types.UID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.deletions.FreePlace(uid)
}

// Stale says whether Nodes have changed in a way that the holds have yet to follow.
func (e *Engine) Stale() bool {
	e.limits.mu.Lock()
	defer e.limits.mu.Unlock()
	return e.limits.staleness != countCurrent
}

func (e *Engine) recount() {
	e.limits.mu.Lock()
	defer e.limits.mu.Unlock()
	// A count with no policies yet would take every mass failure for over.
	if e.limits.staleness != countCurrent && e.policies.areSet() {
		e.recountLocked()
	}
}

func (e *Engine) recountLocked() {
	l := &e.limits
	cluster := e.Cluster.Nodes()
	policies := e.Policies()
	l.deletions.Reassign(policies)
	var changed []*nodes.Node
	l.cluster, changed = l.cluster.Next(e.now(), cluster, policies, l.deletions)
	l.deletions.Prune(l.cluster, e.now())
	l.counted = true
	l.staleness = countCurrent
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

// decideWithinLimits runs the state machine and books its outcome in one step, so that two Nodes never take the same place under a limit.
func (e *Engine) decideWithinLimits(uid types.UID, snapshot lifecycle.Snapshot) lifecycle.Decision {
	l := &e.limits
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.mustRecountFor(snapshot.Record) {
		e.recountLocked()
	}
	snapshot.Now = e.now()
	snapshot.ClusterState = l.cluster
	snapshot.Deletions = l.deletions
	snapshot.RecordsFrom = l.recordsFrom
	decision := lifecycle.Decide(snapshot)

	wasLeaving := l.deletions.Leaving(uid)
	if decision.Need == lifecycle.NeedNothing {
		changed := l.deletions.Note(uid, snapshot.Node, snapshot.Departed, decision.Status, snapshot.Now)
		if changed {
			// The next count stores the removal.
			l.staleness = max(l.staleness, countStale)
			e.scheduleHousekeeping()
		}
	}
	if decision.Stalled {
		l.deletions.FreePlace(uid)
	}
	if wasLeaving && !l.deletions.Leaving(uid) {
		// Control planes leave one at a time, so another may be waiting for its turn.
		e.enqueueNotReadyControlPlanes()
	}
	return decision
}

// mustRecountFor says whether a decision on that record cannot wait for housekeeping to count the Nodes.
// A count goes over every Node, so only a Node that a source has called gone is worth one.
func (l *limits) mustRecountFor(record *v1alpha1.NodeCleanup) bool {
	if !l.counted {
		return true
	}
	isCalledGone := record != nil && record.Status.Confirmations > 0
	return l.staleness == countUnsafe && isCalledGone
}

func (e *Engine) enqueueNotReadyControlPlanes() {
	for _, node := range e.Cluster.Nodes() {
		if node.ControlPlane && !node.IsReady() {
			e.Scheduler.Enqueue(node.Key())
		}
	}
}
