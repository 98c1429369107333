package existence

import (
	"context"
	"sync"
	"time"
)

// Batcher answers the questions for one Checker in as few rounds as it can. Each has its own, so that a slow source delays no other.
type Batcher struct {
	Checker Checker
	Now     func() time.Time
	// Pool copies the whole cluster, so Step goes by the policy's Interval until it has work.
	Pool     func() Pool
	Interval func() time.Duration
	// GatherFor lets Nodes that fall due together join one round.
	GatherFor time.Duration
	// Worked is called after each round and survey, before any answer is handed out.
	Worked func()

	mu              sync.Mutex
	direct, routine []request
	// roundAt is when the routine questions are asked, if there are any. nextRound is the soonest that it may be.
	roundAt, nextRound, lastRound time.Time
}

type request struct {
	Question
	answer func(Answer)
}

// Ask queues a question for the next Step. If that Step's context ends, there is no answer.
func (b *Batcher) Ask(question Question, answer func(Answer)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if question.Direct {
		b.direct = append(b.direct, request{question, answer})
		return
	}
	at := b.nextRound
	if question.RoundsApart > 0 {
		at = b.lastRound.Add(question.RoundsApart)
	}
	if gathered := b.Now().Add(b.GatherFor); gathered.After(at) {
		at = gathered
	}
	b.routine = append(b.routine, request{question, answer})
	if len(b.routine) == 1 || at.Before(b.roundAt) {
		b.roundAt = at
	}
}

// Step does the work that is due, and returns when more will be. One goroutine at a time calls it.
func (b *Batcher) Step(ctx context.Context) time.Time {
	interval := b.Interval()
	if !b.Now().Before(b.Checker.NextSurveyStep(interval)) {
		b.Checker.SurveyStep(ctx, b.pool())
		b.finish(ctx, nil, nil)
	}
	// A direct round costs more, so the two never mix.
	b.round(ctx, b.takeDirect())
	b.round(ctx, b.takeRoutine(interval))

	// A last check that has come in meanwhile goes before the Ready Nodes too.
	if b.identifyIsDue() && !b.hasDirect() {
		b.Checker.IdentifyStep(ctx, b.pool())
		b.finish(ctx, nil, nil)
	}

	return b.nextStep(interval)
}

func (b *Batcher) identifyIsDue() bool {
	due := b.Checker.NextIdentifyStep()
	return !due.IsZero() && !b.Now().Before(due)
}

func (b *Batcher) nextStep(interval time.Duration) time.Time {
	next := b.Checker.NextSurveyStep(interval)
	if due := b.Checker.NextIdentifyStep(); !due.IsZero() && due.Before(next) {
		next = due
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.direct) > 0:
		return b.Now()
	case len(b.routine) > 0 && b.roundAt.Before(next):
		return b.roundAt
	}
	return next
}

func (b *Batcher) pool() Pool {
	pool := b.Pool()
	pool.reread = b.pool
	return pool
}

func (b *Batcher) hasDirect() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.direct) > 0
}

func (b *Batcher) takeDirect() []request {
	b.mu.Lock()
	defer b.mu.Unlock()
	due := b.direct
	b.direct = nil
	return due
}

func (b *Batcher) takeRoutine(interval time.Duration) []request {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.Now()
	if len(b.routine) == 0 || now.Before(b.roundAt) {
		return nil
	}
	due := b.routine
	b.routine = nil
	// Rounds keep their distance, so that Nodes which trickle in do not cost a list each.
	b.lastRound = now
	b.nextRound = now.Add(interval / 5)
	return due
}

func (b *Batcher) round(ctx context.Context, requests []request) {
	if len(requests) == 0 {
		return
	}
	questions := make([]Question, len(requests))
	for i, r := range requests {
		questions[i] = r.Question
	}
	b.finish(ctx, requests, b.Checker.Round(ctx, b.pool(), questions))
}

// finish drops the outcome of calls that were cut short by a stop, since such a failure says nothing of the machines.
func (b *Batcher) finish(ctx context.Context, requests []request, answers []Answer) {
	if ctx.Err() != nil {
		return
	}
	b.Worked()
	for i, r := range requests {
		r.answer(answers[i])
	}
}
