package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// mostDecisions in one pass is far more than any takes. It turns a fault in the state machine into an error.
const mostDecisions = 100

// pass is one reconciliation of one Node.
type pass struct {
	*Engine
	lifecycle.Snapshot
	key    nodes.Key
	active *activePolicy
	// state is as it was when the pass began.
	state nodeState
	// leaseIsLast is true from a read of the Lease until the next request of any kind.
	leaseIsLast bool
	// recordWasRead is true once the record has been read with no cache.
	recordWasRead bool
}

// Result is the outcome of a pass.
type Result struct {
	// Decision is the last one. Its WakeAt is when the next pass is due, or zero.
	lifecycle.Decision
	// Answer is the one that the pass has used up, if any.
	Answer *existence.Answer
	// Err is why the pass was cut short. The engine has dealt with it, and it is only worth a log line.
	Err error
}

// Reconcile decides and acts until there is nothing more to do for the Node right now.
func (e *Engine) Reconcile(ctx context.Context, key nodes.Key) Result {
	p := e.begin(key)
	decision, err := p.run(ctx)
	if errors.Is(err, errCacheNotCurrent) {
		return p.postpone()
	}
	if err != nil {
		return p.fail(ctx, decision, err)
	}
	p.end(decision)
	return Result{Decision: decision, Answer: p.Answer}
}

// begin builds the snapshot from memory. It makes no request.
func (e *Engine) begin(key nodes.Key) *pass {
	p := &pass{Engine: e, key: key}
	p.Record = e.Cluster.Record(key)
	p.NoSourceFix = func(node *nodes.Node) string {
		return e.Sources.NoSourceFix(node, e.Policies().Pool(p.Policy, e.Cluster.Nodes()))
	}
	p.setNode(e.Cluster.Node(key.Name))
	e.states.with(key, func(state *nodeState) {
		if p.state = *state; state.question != nil {
			p.Answer = state.question.answer
		}
	})
	if p.Node == nil {
		p.Departed = p.state.departed
		if p.Departed == nil {
			p.Departed = e.Cluster.Departed(key)
		}
	}
	p.choosePolicy()

	if q := p.state.question; q == nil || !q.fits(p.active, cmp.Or(p.Node, p.Departed), p.Node == nil) {
		p.Answer = nil
	} else if p.Asking = p.Answer == nil; !p.Asking && e.Observer.Weighing != nil {
		e.Observer.Weighing(key, p.Answer)
	}
	if p.state.answeredBy == p.active {
		p.AskedAt, p.GoneAt = p.state.askedAt, p.state.goneAt
	}
	return p
}

// setNode puts the Node that now has the key's name, or nil, into the snapshot.
func (p *pass) setNode(node *nodes.Node) {
	p.Departed, p.Node, p.Namesake = cmp.Or(p.Node, p.Departed), node, nil
	if node != nil && node.UID != p.key.UID {
		p.Node, p.Namesake = nil, node
	}
}

func (p *pass) choosePolicy() {
	set, node := p.policies.current(), cmp.Or(p.Node, p.Departed)
	p.Policy, p.Rivals, p.active = nil, nil, nil
	if p.Record != nil && p.Record.Status.DeletedAt != nil {
		p.Policy = set.Named(p.Record.Status.Policy)
		if p.Policy == nil && node == nil {
			p.Policy = lifecycle.LongestKeeper(set.Set)
		}
	}
	if p.Policy == nil && node != nil {
		p.Policy, p.Rivals = set.Governing(node)
	}
	if p.Policy != nil {
		p.active = set.byName[p.Policy.Name]
		p.Findable = node != nil && (p.Node == nil || p.Node.Terminating) && p.active.groups.CanFind(node)
	}
}

func (p *pass) run(ctx context.Context) (lifecycle.Decision, error) {
	p.noteReplacement()
	if p.state.failures.attempts > 0 && p.Node != nil {
		// A cache that lags would have the same write fail again.
		if err := p.readNode(ctx); err != nil {
			return lifecycle.Decision{}, err
		}
	}
	for range mostDecisions {
		decision, done, err := p.step(ctx)
		if done || err != nil {
			return decision, err
		}
	}
	return lifecycle.Decision{}, ErrEndless
}

// step decides once, and then reads what is missing or carries the decision out. It returns false if there is more to decide.
func (p *pass) step(ctx context.Context) (decision lifecycle.Decision, done bool, err error) {
	if p.recordIsSetAside() {
		decision, err = p.setAside(ctx)
		return decision, true, err
	}
	if p.lacksManifest() && p.Record.Status.DeletedAt == nil {
		// If the Node went while the operator was down, the manifest is all that is known of it.
		return decision, false, p.readRecord(ctx)
	}
	decision = p.decide()
	if decision.Need != lifecycle.NeedNothing {
		return decision, false, p.read(ctx, decision.Need)
	}
	if p.lacksManifest() && p.usesManifest(decision) {
		return lifecycle.Decision{}, false, p.readRecord(ctx)
	}
	if p.mustWaitForWatches(decision) {
		return decision, false, errCacheNotCurrent
	}
	done, err = p.carryOut(ctx, decision)
	return decision, done, err
}

var errCacheNotCurrent = errors.New("a watch is failing")

// ErrEndless is a fault in the engine or the state machine.
var ErrEndless = errors.New("the pass does not end")

// decide picks the policy again each time: an uncached read may have brought new labels, and a pause must stop the very next step.
func (p *pass) decide() lifecycle.Decision {
	was := p.active
	if p.choosePolicy(); p.active != was {
		p.Answer, p.Asking, p.AskedAt = nil, false, time.Time{}
	}
	return p.decideWithinLimits(p.key.UID, p.Snapshot)
}

func (p *pass) noteReplacement() {
	if p.Node == nil || !p.state.replaced && (p.Record == nil || !lifecycle.Replaced(&p.Record.Status, p.Node)) {
		return
	}
	p.event(p.key, corev1.EventTypeWarning, string(v1alpha1.ReasonMachineReplaced), "Another machine has taken the Node over. Earlier verdicts no longer count.")
	if p.active == nil || !p.state.replaced && p.Record.Status.Basis.SystemUUID == p.Node.SystemUUID {
		return
	}
	for _, group := range p.active.groups {
		group.NoteReplaced(p.Node)
	}
	p.active.requestSurvey()
	p.touch()
}

// end files the answer that the pass has used, and sends off its question.
func (p *pass) end(decision lifecycle.Decision) {
	var next *question
	if ask := decision.Ask; ask != nil {
		next = &question{policy: p.active, basis: lifecycle.BasisOf(ask.Node, ""), since: ask.Node.Since, deleted: ask.Deleted}
	}
	p.states.with(p.key, func(state *nodeState) {
		state.replaced = state.replaced && !p.state.replaced
		if p.Node == nil {
			state.departed = nil
		}
		if p.Answer != nil {
			state.answeredBy, state.askedAt, state.goneAt = p.active, p.Answer.At, p.Answer.GoneAt
			state.surveyBound = existence.Decisive(p.Answer.Sources).Verdict == v1alpha1.VerdictGone && p.Node != nil
		}
		if !p.Asking || decision.Status == nil {
			state.question = next
		}
		if decision.Status == nil {
			state.answeredBy = nil
		}
	})
	if recorded := p.recordedFailure(); recorded != nil {
		p.setFailures(Failures{p.state.failures.attempts, recorded})
	} else {
		p.setFailures(Failures{})
	}
	if next != nil {
		p.ask(p.key, next, *decision.Ask)
	}
}

// ask returns at once. The answer brings on another pass.
func (e *Engine) ask(key nodes.Key, q *question, ask existence.Question) {
	asked := e.now()
	q.policy.ask(ask, func(answer existence.Answer) {
		if answer.At.IsZero() {
			// No source owns the Node, so none was asked.
			answer.At, answer.Done = asked.Truncate(time.Microsecond), asked
		}
		e.states.with(key, func(*nodeState) { q.answer = &answer })
		e.Scheduler.Enqueue(key)
	})
}
