package engine

import (
	"errors"
	"time"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

const (
	// postponeFor is the pause before a step that waits for a watch is tried again.
	postponeFor = 5 * time.Second
	// postponedAnswerTTL is how long a postponed step may still use the answer that set the step off.
	postponedAnswerTTL = 30 * time.Second
)

var errCacheNotCurrent = errors.New("a watch is failing")

// mustWaitForWatches says whether the decision would burden the Node while a watch is failing.
// The operator may then have missed a pause, an edit of the policy, or the failure of other Nodes.
func (p *pass) mustWaitForWatches(decision lifecycle.Decision) bool {
	// A deleted Node's Lease burdens no Node, and its deletion must be recorded in any case.
	onlyKeepsLease := decision.Action == lifecycle.ActionKeepLease && p.Node == nil
	acts := decision.Action != lifecycle.ActionNone && !onlyKeepsLease
	burdensNode := acts || p.addsMarks(decision)
	return burdensNode && !p.Cluster.IsCurrent()
}

// postpone writes nothing, and has the pass repeated with the same answer.
func (p *pass) postpone() Result {
	if !p.isDraining() {
		p.limits.freePlace(p.key.UID)
	} else if p.Answer != nil && p.now().Sub(p.Answer.Done) > postponedAnswerTTL {
		// A drain that is under way would go on with an answer of any age, so the old answer is dropped.
		p.states.update(p.key, func(state *nodeState) { state.question = nil })
	}
	return Result{Decision: lifecycle.Decision{WakeAt: p.now().Add(postponeFor)}}
}
