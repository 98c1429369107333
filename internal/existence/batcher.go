package existence

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// gatherFor lets Nodes that fall due together join one round.
const gatherFor = 50 * time.Millisecond

// Batcher runs one Panel, and answers the questions that come its way in as few rounds as it can.
// Each panel has its own, so that a slow source delays no other.
type Batcher struct {
	*Panel
	clock clock.Clock
	// roster copies the whole cluster, so the loop goes by interval until it has work.
	roster   func() Roster
	interval func() time.Duration
	// tended is called after each round and survey, before any answer is handed out.
	tended func()

	mu     sync.Mutex
	queue  []errand
	wakeUp chan struct{}
}

type errand struct {
	Question
	answer func(Answer)
}

// NewBatcher returns a Batcher that is not yet running.
func NewBatcher(panel *Panel, clock clock.Clock, roster func() Roster, interval func() time.Duration, tended func()) *Batcher {
	return &Batcher{Panel: panel, clock: clock, roster: roster, interval: interval, tended: tended, wakeUp: make(chan struct{}, 1)}
}

// Ask queues a question, and returns at once. If the Batcher stops first, there is no answer.
func (b *Batcher) Ask(question Question, answer func(Answer)) {
	b.mu.Lock()
	b.queue = append(b.queue, errand{question, answer})
	b.mu.Unlock()
	b.wake()
}

// RequestSurvey brings the next survey forward.
func (b *Batcher) RequestSurvey() {
	b.Panel.RequestSurvey()
	b.wake()
}

func (b *Batcher) wake() {
	select {
	case b.wakeUp <- struct{}{}:
	default:
	}
}

// Run works until the context ends.
func (b *Batcher) Run(ctx context.Context) {
	var nextRound time.Time
	for ctx.Err() == nil {
		interval := b.interval()
		if !b.clock.Now().Before(b.NextDuty(interval)) {
			b.Tend(ctx, b.roster())
			b.finish(ctx, nil, nil)
		}
		if direct := b.take(true); len(direct) > 0 {
			b.answer(ctx, direct)
		}
		wakeAt := b.NextDuty(interval)
		switch {
		case !b.hasRoutine():
		case b.clock.Now().Before(nextRound):
			if nextRound.Before(wakeAt) {
				wakeAt = nextRound
			}
		default:
			b.sleep(ctx, gatherFor, nil)
			// Rounds keep their distance, so that Nodes which trickle in do not cost a list each.
			nextRound = b.clock.Now().Add(interval / 5)
			b.answer(ctx, b.take(false))
			continue
		}
		b.sleep(ctx, wakeAt.Sub(b.clock.Now()), b.wakeUp)
	}
}

func (b *Batcher) answer(ctx context.Context, errands []errand) {
	questions := make([]Question, len(errands))
	for i, errand := range errands {
		questions[i] = errand.Question
	}
	b.finish(ctx, errands, b.Round(ctx, b.roster(), questions))
}

// finish drops the outcome of calls that were cut short by a stop: it says nothing of the machines.
func (b *Batcher) finish(ctx context.Context, errands []errand, answers []Answer) {
	if ctx.Err() != nil {
		return
	}
	b.tended()
	for i, errand := range errands {
		errand.answer(answers[i])
	}
}

func (b *Batcher) hasRoutine() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.ContainsFunc(b.queue, func(e errand) bool { return !e.Direct })
}

func (b *Batcher) take(direct bool) []errand {
	b.mu.Lock()
	defer b.mu.Unlock()
	var taken, left []errand
	for _, errand := range b.queue {
		if errand.Direct == direct {
			taken = append(taken, errand)
		} else {
			left = append(left, errand)
		}
	}
	b.queue = left
	return taken
}

func (b *Batcher) sleep(ctx context.Context, duration time.Duration, wakeUp <-chan struct{}) {
	timer := b.clock.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C():
	case <-wakeUp:
	}
}
