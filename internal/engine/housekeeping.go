package engine

import (
	"context"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// settleFor lets a burst of changes end before the holds and the policies' health follow it.
// Both go over every Node, so the pause grows by that much for each settleNodes of them.
const (
	settleFor   = time.Second
	settleNodes = 5000
	saveTimeout = 2 * time.Minute
)

// housekeeping follows changes that bear on many Nodes at once. In a quiet cluster it has no work.
type housekeeping struct {
	wake   func()
	wanted atomic.Bool
	dueAt  time.Time
}

// touch asks for a round of housekeeping.
func (e *Engine) touch() {
	if !e.housekeeping.wanted.Swap(true) {
		e.housekeeping.wake()
	}
}

// SaveMemorySoon has the Cluster's SaveMemory called, and tried again if it fails.
func (e *Engine) SaveMemorySoon() { e.touch() }

func (e *Engine) keepHouse(ctx context.Context) time.Time {
	h := &e.housekeeping
	if h.dueAt.IsZero() && h.wanted.Load() {
		h.dueAt = e.now().Add(settleFor * time.Duration(max(1, len(e.Cluster.Nodes())/settleNodes)))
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

// saveMemory stores what the surveys have learnt. It returns when to try again, or zero.
func (e *Engine) saveMemory(ctx context.Context) (retryAt time.Time) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := e.Cluster.SaveMemory(ctx)
	// These failures are no Node's, and go under the empty key.
	e.states.with(nodes.Key{}, func(state *nodeState) {
		if err == nil {
			state.failures = Failures{}
		} else {
			state.failures, retryAt = state.failures.After(v1alpha1.WriteMemory, err, e.now())
		}
	})
	return retryAt
}
