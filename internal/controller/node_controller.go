package controller

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/gather"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

const (
	passTimeout = 2 * time.Minute
	// retryConflict gives the caches a moment to catch up.
	retryConflict = 100 * time.Millisecond
)

// pass is one reconciliation of one Node.
type pass struct {
	*operator
	gather.Case
	key  nodeKey
	pool *pool
	// question is the one that was open when the pass began.
	question *question
	replaced bool
}

func (o *operator) reconcileNode(ctx context.Context, key nodeKey) (reconcile.Result, error) {
	if o.awaitStart(ctx) != nil {
		return reconcile.Result{}, nil // The operator is stopping.
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	p := o.begin(key)
	decision, err := p.run(ctx)
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err):
		// Someone else got there first. The answer is kept, and the next pass decides afresh.
		return reconcile.Result{RequeueAfter: retryConflict}, nil
	case err != nil && o.life.Err() != nil:
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	p.end(decision)
	if decision.WakeAt.IsZero() {
		return reconcile.Result{}, nil
	}
	return reconcile.Result{RequeueAfter: max(decision.WakeAt.Sub(o.Clock.Now()), time.Millisecond)}, nil
}

// begin builds the snapshot from memory. It makes no request.
func (o *operator) begin(key nodeKey) *pass {
	p := &pass{operator: o, key: key, Case: gather.Case{Name: key.Name, UID: key.UID}}
	p.NoSourceFix = sources.Fix
	if p.Node = o.fleet.Get(key.Name); p.Node != nil && p.Node.UID != key.UID {
		p.Node, p.Namesake = nil, p.Node
	}

	var m memo
	o.memos.with(key, func(current *memo) {
		p.Record, m = current.freshest(o.cachedRecord(key)), *current
		if p.question = current.question; p.question != nil {
			p.Answer = p.question.answer
		}
	})
	p.replaced = m.replaced
	if p.Node == nil {
		if p.Departed = m.departed; p.Departed == nil {
			p.Departed = gather.Recorded(p.Record)
		}
	}
	p.choosePolicy()

	if p.question == nil || !p.question.fits(p.pool, cmp.Or(p.Node, p.Departed), p.Node == nil) {
		p.Answer = nil
	} else {
		p.Asking = p.Answer == nil
	}
	if m.pool == p.pool {
		p.AskedAt, p.GoneAt = m.askedAt, m.goneAt
	}
	return p
}

// cachedRecord returns a Node's record, not to be changed, or nil. Call it under the memo's lock,
// so that the cache cannot overtake our own copy in between.
func (o *operator) cachedRecord(key nodeKey) *record {
	cached := &record{}
	// The cache is synced, so it fails only if there is no such record.
	if o.client.Get(o.life, client.ObjectKey{Name: v1alpha1.RecordName(key.Name, key.UID)}, cached, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return cached
}

func (p *pass) choosePolicy() {
	set, node := p.pools.current(), cmp.Or(p.Node, p.Departed)
	p.Policy, p.Rivals, p.pool = nil, nil, nil
	if p.Record != nil && p.Record.Status.DeletedAt != nil {
		p.Policy = set.policies.Named(p.Record.Status.Policy)
	}
	if p.Policy == nil && node != nil {
		p.Policy, p.Rivals = set.policies.Governing(node)
	}
	if p.Policy != nil {
		p.pool = set.byName[p.Policy.Name]
		p.Findable = node != nil && p.pool.panels.CanFind(node)
	}
}

// run decides and acts until there is nothing more to do right now.
func (p *pass) run(ctx context.Context) (lifecycle.Decision, error) {
	p.noteReplacement()
	for {
		decision, err := p.gatherer.Decide(ctx, &p.Case, p.decideAfresh)
		if err != nil {
			return decision, err
		}
		if err := p.apply(ctx, decision); err != nil || decision.Action == lifecycle.ActionNone {
			return decision, err
		}
		// The watch reports a delete, and the record follows in that pass: behind the Nodes that have yet to go.
		if err := p.act(ctx, decision); err != nil || decision.Action == lifecycle.ActionDelete {
			return decision, err
		}
	}
}

// decideAfresh picks the policy again each time: an uncached read may have brought new labels, and a pause must stop the very next step.
func (p *pass) decideAfresh(lifecycle.Snapshot) lifecycle.Decision {
	was := p.pool
	if p.choosePolicy(); p.pool != was {
		p.Answer, p.Asking, p.AskedAt = nil, false, time.Time{}
	}
	return p.decide(p.UID, p.Snapshot)
}

func (p *pass) noteReplacement() {
	if p.Node == nil || !p.replaced && (p.Record == nil || !lifecycle.Replaced(&p.Record.Status, p.Node)) {
		return
	}
	p.announceReplacement(p.Node)
	if p.pool == nil || !p.replaced && p.Record.Status.Basis.SystemUUID == p.Node.SystemUUID {
		return
	}
	for _, panel := range p.pool.panels {
		panel.NoteReplaced(p.Node)
	}
	p.pool.requestSurvey()
	p.touch()
}

// end files the answer that the pass has used, and sends off its question.
func (p *pass) end(decision lifecycle.Decision) {
	var next *question
	if ask := decision.Ask; ask != nil {
		next = &question{pool: p.pool, basis: lifecycle.BasisOf(ask.Node, ""), since: ask.Node.Since, deleted: ask.Deleted}
	}
	p.memos.with(p.key, func(m *memo) {
		m.replaced = m.replaced && !p.replaced
		if p.Node == nil {
			m.departed = nil
		}
		if p.Answer != nil {
			m.pool, m.askedAt, m.goneAt = p.pool, p.Answer.At, p.Answer.GoneAt
			m.surveyBound = existence.Decisive(p.Answer.Sources).Verdict == v1alpha1.VerdictGone && p.Node != nil
		}
		if !p.Asking || decision.Status == nil {
			m.question = next
		}
		if decision.Status == nil {
			m.pool = nil
		}
	})
	if next != nil {
		p.send(next, *decision.Ask)
	}
}

func (p *pass) send(q *question, ask existence.Question) {
	o, key, asked := p.operator, p.key, p.Clock.Now()
	q.pool.ask(ask, func(answer existence.Answer) {
		if answer.At.IsZero() {
			// No source owns the Node, so none was asked.
			answer.At, answer.Done = asked.Truncate(time.Microsecond), asked
		}
		for _, verdict := range answer.Sources {
			o.metrics.Verdict(q.pool.Name, verdict)
		}
		o.memos.with(key, func(*memo) { q.answer = &answer })
		o.nodeQueue.add(key)
	})
}
