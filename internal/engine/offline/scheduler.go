package offline

import (
	"context"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Scheduler is an engine.Scheduler on a Clock.
type Scheduler struct {
	*Clock
	life      context.Context
	reconcile func(nodes.Key) (wakeAt time.Time)
	wake      map[nodes.Key]func()
}

// NewScheduler returns a Scheduler that calls reconcile until the context ends.
func NewScheduler(ctx context.Context, clock *Clock, reconcile func(nodes.Key) (wakeAt time.Time)) *Scheduler {
	return &Scheduler{Clock: clock, life: ctx, reconcile: reconcile, wake: map[nodes.Key]func(){}}
}

// Enqueue implements engine.Scheduler.
func (s *Scheduler) Enqueue(key nodes.Key) {
	if s.wake[key] == nil {
		s.wake[key] = s.Repeat(s.life, func(context.Context) time.Time { return s.reconcile(key) })
	}
	s.wake[key]()
}

// EnqueueLast implements engine.Scheduler. Passes take no time here, so none has to wait.
func (s *Scheduler) EnqueueLast(key nodes.Key) { s.Enqueue(key) }

// Repeat implements engine.Scheduler. Of two reminders it keeps the earlier, as a work queue does.
func (s *Scheduler) Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func()) {
	var due time.Time
	var remind func(at time.Time)
	run := func() {
		if due.IsZero() || due.After(s.now) || ctx.Err() != nil {
			return
		}
		due = time.Time{}
		remind(step(ctx))
	}
	remind = func(at time.Time) {
		if !at.IsZero() && (due.IsZero() || at.Before(due)) {
			due = at
			s.After(at.Sub(s.now), run)
		}
	}
	return func() { remind(s.now) }
}
