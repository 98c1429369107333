package engine

import (
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// question holds the Node and the policy as they were when the sources were asked.
type question struct {
	policy  *activePolicy
	basis   v1alpha1.Basis
	since   time.Time
	deleted bool
	// answer is nil until all of the sources have answered. The lock of the states guards this field.
	answer *existence.Answer
}

func newQuestion(policy *activePolicy, ask *existence.Question) *question {
	return &question{
		policy:  policy,
		basis:   lifecycle.BasisOf(ask.Node, ""),
		since:   ask.Node.Since,
		deleted: ask.Deleted,
	}
}

// questionStillFits says whether a question is out, and is about the Node and its policy as they are now.
// While a provider answers, the policy may be edited, and the Node may reboot, recover or be deleted.
func (p *pass) questionStillFits() bool {
	q := p.state.question
	node := p.lastKnownNode()
	if q == nil || node == nil {
		return false
	}
	isDeleted := p.Node == nil
	if q.policy != p.active || q.deleted != isDeleted {
		return false
	}
	return q.basis == lifecycle.BasisOf(node, "") && q.since.Equal(node.Since)
}

// takeUpAnswer puts the answer to the Node's question into the snapshot. A nil answer has yet to come in.
func (p *pass) takeUpAnswer(answer *existence.Answer) {
	if !p.questionStillFits() {
		return
	}
	if answer == nil {
		p.Asking = true
		return
	}
	p.Answer = answer
	if p.Observer.Weighing != nil {
		p.Observer.Weighing(p.key, answer)
	}
}

// ask returns at once. The answer brings on another pass.
func (e *Engine) ask(key nodes.Key, q *question, ask existence.Question) {
	askedAt := e.now()
	q.policy.ask(ask, func(answer existence.Answer) {
		if answer.At.IsZero() {
			// No source owns the Node, so none was asked.
			answer.At = askedAt.Truncate(time.Microsecond)
			answer.Done = askedAt
		}
		e.states.update(key, func(*nodeState) { q.answer = &answer })
		e.Scheduler.Enqueue(key)
	})
}

// ask puts a question to each group that owns the Node, and calls done once all have answered.
func (p *activePolicy) ask(question existence.Question, done func(existence.Answer)) {
	parts := make([]existence.Answer, len(p.workers))
	var outstanding atomic.Int32
	outstanding.Store(int32(len(parts)))
	for i, w := range p.workers {
		deliver := func(part existence.Answer) {
			parts[i] = part
			if outstanding.Add(-1) > 0 {
				return
			}
			whole := existence.Answer{Direct: question.Direct}
			for _, part := range parts {
				whole.Merge(part)
			}
			done(whole)
		}
		if w.Checker.Claims(question.Node) {
			w.Ask(question, deliver)
			w.wake()
		} else {
			deliver(w.Checker.NotMine())
		}
	}
}
