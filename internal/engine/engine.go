// Package engine reads, decides, writes in a safe order, and asks. No other code does: the operator
// runs it on the API server, plan on a cluster that takes notes, and the simulation on a model.
//
// The engine starts no goroutine and never sleeps. Reconcile is one pass over one Node.
package engine

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Config is all that the engine gets from outside.
type Config struct {
	Cluster   Cluster
	Sources   Sources
	Etcd      Etcd
	Scheduler Scheduler
	Observer  Observer
	// Memory holds the remembered machines and the refuted verdicts, as they were last saved. The Sources use the same Memory.
	Memory *existence.Memory
	// GatherFor lets Nodes that fall due together join one round. A virtual clock needs none, as its passes take no time.
	GatherFor time.Duration
	// MaxRecords, if set, bounds the records of deleted Nodes.
	MaxRecords int
}

// Engine is safe for concurrent use.
type Engine struct {
	Config
	// life ends when the engine stops.
	life context.Context

	policies     policies
	states       states
	limits       limits
	housekeeping housekeeping
	// leaseRefusal is a string: why the API server refused the last try to keep a Lease, or empty.
	leaseRefusal atomic.Value
}

// Start returns an engine that works until the context ends. The engine has no policy until SetPolicies, which must come before any Reconcile.
// The records must be read with no cache: the rate limit has to count what the last leader wrote a moment ago.
func Start(ctx context.Context, config Config, records []v1alpha1.NodeCleanup) *Engine {
	e := &Engine{Config: config, life: ctx, states: states{byKey: map[nodes.Key]*nodeState{}}}
	// Nodes may have been deleted while the operator was down.
	exists := map[types.UID]bool{}
	for _, node := range e.Cluster.Nodes() {
		exists[node.UID] = true
	}
	e.Memory.Retain(func(uid types.UID) bool { return exists[uid] })
	e.resumeLimits(records)
	e.housekeeping.wake = e.Scheduler.Repeat(ctx, e.keepHouse)
	return e
}

func (e *Engine) now() time.Time { return e.Scheduler.Now() }

func (e *Engine) event(key nodes.Key, eventType, reason, note string) {
	if e.Observer.Event != nil {
		e.Observer.Event(key, eventType, reason, note)
	}
}
