package engine

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// postponeFor is the pause before a step that waits for a watch is tried again.
	postponeFor = 5 * time.Second
	// postponedAnswerTTL is how long the answer that set such a step off is kept for it.
	postponedAnswerTTL = 30 * time.Second
)

// recordIsSetAside says whether the record cannot be read, and so keeps its Node.
// A Ready Node needs no record, so that one is removed like any other.
func (p *pass) recordIsSetAside() bool {
	if p.Record == nil || p.Record.Status.Reason != v1alpha1.ReasonUnreadable {
		return false
	}
	return p.Node == nil || !p.Node.IsReady()
}

// setAside calls off a drain or a failover, as a pause does, and leaves the record as it is for a person to look at.
func (p *pass) setAside(ctx context.Context) (lifecycle.Decision, error) {
	decision := lifecycle.Decision{Status: &p.Record.Status}
	p.limits.freePlace(p.key.UID)
	return decision, p.undoMarks(ctx, decision)
}

// mustWaitForWatches says whether the decision would burden the Node while a pause, an edit or a failure of other Nodes may have gone unheard.
func (p *pass) mustWaitForWatches(decision lifecycle.Decision) bool {
	burdens := decision.Action != lifecycle.ActionNone
	if p.Node != nil {
		marks := p.Node.Marked(decision.Marks).Marks
		burdens = burdens || marks.Within(p.Node.Marks) != marks
	}
	return burdens && !p.Cluster.IsCurrent()
}

// postpone writes nothing, and has the pass repeated with the same answer.
func (p *pass) postpone() Result {
	if p.Record == nil || p.Record.Status.Phase != v1alpha1.PhaseDraining {
		p.limits.freePlace(p.key.UID)
	} else if p.Answer != nil && p.now().Sub(p.Answer.Done) > postponedAnswerTTL {
		// A drain that is under way would go on with an answer of any age.
		p.states.with(p.key, func(state *nodeState) { state.question = nil })
	}
	return Result{Decision: lifecycle.Decision{WakeAt: p.now().Add(postponeFor)}}
}

// lacksManifest says whether the record is about a deleted Node, and the cache may have left part of it out.
func (p *pass) lacksManifest() bool {
	if p.Record == nil || p.recordWasRead || p.Record.Status.Manifest != nil {
		return false
	}
	return p.Node == nil || p.Record.Status.DeletedAt != nil
}

// usesManifest says whether the decision restores the Node or rewrites its record. Most passes over a deleted Node do neither.
func (p *pass) usesManifest(decision lifecycle.Decision) bool {
	if decision.Action == lifecycle.ActionRestore {
		return true
	}
	return decision.Status != nil && !equality.Semantic.DeepEqual(&p.Record.Status, decision.Status)
}

// readRecord replaces the cached record with the whole one.
func (p *pass) readRecord(ctx context.Context) error {
	record, err := p.Cluster.ReadRecord(ctx, p.key)
	if err != nil {
		return err
	}
	p.Record = record
	p.recordWasRead = true
	p.leaseIsLast = false
	if p.Departed == nil {
		p.Departed = nodes.Recorded(record)
	}
	return nil
}
