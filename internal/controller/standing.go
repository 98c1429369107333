package controller

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// standing is what one Node's fate depends on in all the others.
type standing struct {
	mu     sync.Mutex
	census *lifecycle.Census
	// A stale census may hold Nodes for a second too long. An unsafe one may fail to hold them.
	stale, unsafe bool
	ledger        lifecycle.Ledger
}

func (s *standing) outdate(unsafe bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stale, s.unsafe = true, s.unsafe || unsafe
}

func (s *standing) note(uid types.UID, node *nodes.Node, status *v1alpha1.NodeCleanupStatus, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ledger.Note(uid, node, status, now)
}

func (o *operator) takeCensus() {
	o.standing.mu.Lock()
	defer o.standing.mu.Unlock()
	if o.standing.stale || o.standing.census == nil {
		o.takeCensusLocked()
	}
}

func (o *operator) takeCensusLocked() {
	s := &o.standing
	if s.census == nil {
		s.census = &lifecycle.Census{}
	}
	var changed []*nodes.Node
	s.census, changed = s.census.Next(o.Clock.Now(), o.fleet.All(), o.pools.current().policies)
	s.stale, s.unsafe = false, false
	for _, node := range changed {
		o.nodeQueue.add(keyOf(node))
	}
}

// decide runs the state machine and books its outcome in one step, so that two Nodes never take the same place under a limit.
func (o *operator) decide(uid types.UID, snapshot lifecycle.Snapshot) lifecycle.Decision {
	s := &o.standing
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.census == nil || s.unsafe && snapshot.Record != nil && snapshot.Record.Status.Confirmations > 0 {
		o.takeCensusLocked()
	}
	snapshot.Now, snapshot.Census, snapshot.Ledger = o.Clock.Now(), s.census, &s.ledger
	decision := lifecycle.Decide(snapshot)
	if decision.Need == lifecycle.NeedNothing {
		s.ledger.Note(uid, snapshot.Node, decision.Status, snapshot.Now)
	}
	return decision
}
