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

// maxDecisions is far more than any pass takes. The limit turns a loop in the state machine into ErrEndless.
const maxDecisions = 100

// ErrEndless is a fault in the engine or the state machine.
var ErrEndless = errors.New("the pass does not end")

// pass is one reconciliation of one Node.
type pass struct {
	*Engine
	lifecycle.Snapshot
	key nodes.Key
	// active is the snapshot's Policy with its running sources, or nil if no policy governs the Node.
	active *activePolicy
	// state is a copy of the Node's state from when the pass began.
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
	// Err is why the pass was cut short. The engine has already arranged the retry, so the error is only worth a log line.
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

// begin builds the snapshot from memory, with no request to the API server.
func (e *Engine) begin(key nodes.Key) *pass {
	p := &pass{Engine: e, key: key}
	p.Record = e.Cluster.Record(key)
	p.NoSourceFix = func(node *nodes.Node) string {
		pool := e.Policies().Pool(p.Policy, e.Cluster.Nodes())
		return e.Sources.NoSourceFix(node, pool)
	}
	p.setNode(e.Cluster.Node(key.Name))

	// A worker may deliver the answer at any moment, so the answer is read under the same lock as the state.
	var answer *existence.Answer
	e.states.update(key, func(state *nodeState) {
		p.state = *state
		if state.question != nil {
			answer = state.question.answer
		}
	})
	if p.Node == nil {
		p.Departed = p.recallDeparted()
	}
	p.KeptLease = e.Cluster.KeptLease(key)
	p.SeesLeases = e.Cluster.SeesLeases()
	if p.Record != nil && p.Record.Status.DeletedAt != nil {
		p.HasSuccessor = lifecycle.Successor(p.Record, e.Cluster.Records(key.Name)) != nil
	}
	p.choosePolicy()

	p.takeUpAnswer(answer)
	if p.state.answeredBy == p.active {
		p.AskedAt = p.state.askedAt
		p.GoneAt = p.state.goneAt
	}
	return p
}

// recallDeparted returns the last known state of the pass's deleted Node, or nil.
func (p *pass) recallDeparted() *nodes.Node {
	if p.state.departed != nil {
		return p.state.departed
	}
	if p.Record != nil && p.Record.Status.DeletedAt == nil {
		// The cache drops a Node a moment before NodeChanged is called. Until then only the record knows the Node.
		return nodes.Recorded(p.Record)
	}
	return p.Cluster.Departed(p.key)
}

// setNode puts the Node that now has the key's name, or nil, into the snapshot.
func (p *pass) setNode(node *nodes.Node) {
	p.Departed = p.lastKnownNode()
	if node != nil && node.UID != p.key.UID {
		// The pass's own Node is deleted, and another has registered under its name.
		p.Node = nil
		p.Namesake = node
		return
	}
	p.Node = node
	p.Namesake = nil
}

// lastKnownNode returns the Node, or its last state if the Node is deleted. The result is nil if neither is known.
func (p *pass) lastKnownNode() *nodes.Node { return cmp.Or(p.Node, p.Departed) }

func (p *pass) isDraining() bool {
	return p.Record != nil && p.Record.Status.Phase == v1alpha1.PhaseDraining
}

// choosePolicy puts the governing policy into the snapshot. A deleted Node stays with the policy that its record names, while that exists.
func (p *pass) choosePolicy() {
	set := p.policies.current()
	node := p.lastKnownNode()
	p.Policy = nil
	p.Rivals = nil
	p.active = nil

	if p.Record != nil && p.Record.Status.DeletedAt != nil {
		p.Policy = set.Named(p.Record.Status.Policy)
		if p.Policy == nil && node == nil {
			p.Policy = lifecycle.LongestKeeper(set.Set)
		}
	}
	if p.Policy == nil && node != nil {
		p.Policy, p.Rivals = set.Governing(node)
	}
	if p.Policy == nil {
		return
	}
	p.active = set.byName[p.Policy.Name]
	isDeleted := p.Node == nil || p.Node.Terminating
	p.Findable = node != nil && isDeleted && p.active.groups.CanFind(node)
}

func (p *pass) run(ctx context.Context) (lifecycle.Decision, error) {
	p.noteReplacement()
	// A cache that lags would have the same write fail again, or a drain called off whose Node we have deleted.
	mayLag := p.state.failures.attempts > 0 || p.state.deleteSent
	if mayLag && p.Node != nil {
		if err := p.readNode(ctx); err != nil {
			return lifecycle.Decision{}, err
		}
	}
	for range maxDecisions {
		decision, done, err := p.step(ctx)
		if done || err != nil {
			return decision, err
		}
	}
	return lifecycle.Decision{}, ErrEndless
}

// step decides once, and then reads what is missing or carries the decision out. done is false if there is more to decide.
func (p *pass) step(ctx context.Context) (decision lifecycle.Decision, done bool, err error) {
	if p.recordIsSetAside() {
		decision, err = p.setAside(ctx)
		return decision, true, err
	}
	if p.lacksManifest() && p.Record.Status.DeletedAt == nil {
		// If the Node went while the operator was down, the manifest is all that is known of the Node.
		return lifecycle.Decision{}, false, p.readRecord(ctx)
	}
	decision = p.decide()
	if decision.Need != lifecycle.NeedNothing {
		return decision, false, p.read(ctx, decision)
	}
	if p.lacksManifest() && p.rewritesRecord(decision) {
		return lifecycle.Decision{}, false, p.readRecord(ctx)
	}
	if p.mustWaitForWatches(decision) {
		return decision, false, errCacheNotCurrent
	}
	done, err = p.carryOut(ctx, decision)
	return decision, done, err
}

// decide picks the policy again each time: an uncached read may have brought new labels, and a pause must stop the very next step.
func (p *pass) decide() lifecycle.Decision {
	previous := p.active
	p.choosePolicy()
	if p.active != previous {
		// What another policy's sources were asked does not count under this one.
		p.Answer = nil
		p.Asking = false
		p.AskedAt = time.Time{}
	}
	p.RecordIsPartial = p.lacksManifest()
	return p.decideWithinLimits(p.key.UID, p.Snapshot)
}

// noteReplacement follows up on a Node that another machine has taken over.
// The watch sees that happen, and the record shows it if the operator was down at the time.
func (p *pass) noteReplacement() {
	if p.Node == nil {
		return
	}
	seenByWatch := p.state.replaced
	shownByRecord := p.Record != nil && lifecycle.Replaced(&p.Record.Status, p.Node)
	if !seenByWatch && !shownByRecord {
		return
	}
	p.event(p.key, corev1.EventTypeWarning, string(v1alpha1.ReasonMachineReplaced),
		"Another machine has taken the Node over. Earlier verdicts no longer count.")
	if p.active == nil {
		return
	}
	for _, group := range p.active.groups {
		group.NoteReplaced(p.Node)
	}
	p.active.requestSurvey()
	p.scheduleHousekeeping()
}

// end saves what the next pass needs to know, and sends off the decision's question.
func (p *pass) end(decision lifecycle.Decision) {
	var next *question
	if decision.Ask != nil {
		next = newQuestion(p.active, decision.Ask)
	}
	p.states.update(p.key, func(state *nodeState) { p.saveState(state, decision, next) })

	var failures Failures
	if recorded := p.recordedFailure(); recorded != nil {
		// The record still reports a failing write, so the back-off goes on.
		failures = Failures{attempts: p.state.failures.attempts, Reported: recorded}
	}
	p.setFailures(failures)

	if next != nil {
		p.ask(p.key, next, *decision.Ask)
	}
}

// saveState files the answer that the pass has used, and the next question, which may be nil.
func (p *pass) saveState(state *nodeState, decision lifecycle.Decision, next *question) {
	if p.state.replaced {
		// This pass has announced the replacement. One that came during the pass is left for the next.
		state.replaced = false
	}
	if p.Node == nil && p.state.departed != nil {
		// This pass has used the Node's last state. One that came during the pass is left for the next.
		state.departed = nil
	}
	state.deleteSent = p.state.deleteSent && p.isDraining()
	if p.Answer != nil {
		isGone := existence.Decisive(p.Answer.Sources).Verdict == v1alpha1.VerdictGone
		state.answeredBy = p.active
		state.askedAt = p.Answer.At
		state.goneAt = p.Answer.GoneAt
		state.dependsOnSurvey = isGone && p.Node != nil
	}
	hasRecord := decision.Status != nil
	awaitsAnswer := p.Asking && hasRecord
	if !awaitsAnswer {
		state.question = next
	}
	if !hasRecord {
		state.answeredBy = nil
	}
}
