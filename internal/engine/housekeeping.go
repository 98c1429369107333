package engine

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// housekeepingDelay lets a burst of changes end before the holds and the policies' health follow.
	// Both go over every Node, so the delay grows by that much for each nodesPerDelay Nodes.
	housekeepingDelay = time.Second
	nodesPerDelay     = 5000
	saveTimeout       = 2 * time.Minute
)

// housekeeping follows changes that bear on many Nodes at once. A quiet cluster needs none.
type housekeeping struct {
	wake   func()
	wanted atomic.Bool
	// dueAt is when the next round runs, or zero if none is planned.
	dueAt time.Time
}

// scheduleHousekeeping asks for a round of housekeeping.
func (e *Engine) scheduleHousekeeping() {
	alreadyWanted := e.housekeeping.wanted.Swap(true)
	if !alreadyWanted {
		e.housekeeping.wake()
	}
}

// SaveMemorySoon has the Cluster's SaveMemory called, and tried again if it fails.
func (e *Engine) SaveMemorySoon() { e.scheduleHousekeeping() }

// keepHouse runs a round of housekeeping if one is due, and returns when to be called again, or zero.
func (e *Engine) keepHouse(ctx context.Context) time.Time {
	h := &e.housekeeping
	if h.dueAt.IsZero() && h.wanted.Load() {
		delays := max(1, len(e.Cluster.Nodes())/nodesPerDelay)
		h.dueAt = e.now().Add(housekeepingDelay * time.Duration(delays))
	}
	if h.dueAt.IsZero() || e.now().Before(h.dueAt) {
		return h.dueAt
	}
	h.wanted.Store(false)
	e.recount()
	e.limitRecords()
	h.dueAt = e.saveMemory(ctx)
	if e.Observer.HealthChanged != nil {
		e.Observer.HealthChanged()
	}
	return h.dueAt
}

// saveMemory stores what the surveys have learnt, and returns when to try again, or zero.
func (e *Engine) saveMemory(ctx context.Context) (retryAt time.Time) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := e.Cluster.SaveMemory(ctx)
	// These failures belong to no Node, and go under the empty key.
	e.states.update(nodes.Key{}, func(state *nodeState) {
		if err == nil {
			state.failures = Failures{}
			return
		}
		state.failures, retryAt = state.failures.After(v1alpha1.WriteMemory, err, e.now())
	})
	return retryAt
}

// limitRecords has the oldest records of deleted Nodes removed, if there are too many.
func (e *Engine) limitRecords() {
	if e.MaxRecords == 0 {
		return
	}
	var deletionTimes []time.Time
	for record := range e.Cluster.EachRecord() {
		if at := record.Status.DeletedAt; at != nil {
			deletionTimes = append(deletionTimes, at.Time)
		}
	}
	excess := len(deletionTimes) - e.MaxRecords
	if excess <= 0 {
		return
	}
	slices.SortFunc(deletionTimes, time.Time.Compare)
	oldestKept := deletionTimes[excess]
	e.limits.keepRecordsFrom(oldestKept)
	for record := range e.Cluster.EachRecord() {
		if at := record.Status.DeletedAt; at != nil && at.Time.Before(oldestKept) {
			e.Scheduler.EnqueueLast(nodes.KeyOf(record))
		}
	}
}
