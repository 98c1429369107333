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

// Repeat implements engine.Scheduler.
func (s *Scheduler) Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func()) {
	l := &loop{clock: s.Clock, life: ctx, step: step}
	return func() { l.runAt(s.now) }
}

// loop calls one step again and again, each time when the step asks for it or is woken.
type loop struct {
	clock *Clock
	life  context.Context
	step  func(context.Context) time.Time
	// dueAt is the time of the next call, or zero if none is planned.
	dueAt time.Time
}

// runAt plans a call, unless at is zero. Of two planned calls only the earlier is made, as in a work queue.
func (l *loop) runAt(at time.Time) {
	if at.IsZero() {
		return
	}
	if l.dueAt.IsZero() || at.Before(l.dueAt) {
		l.dueAt = at
		l.clock.After(at.Sub(l.clock.now), l.runIfDue)
	}
}

func (l *loop) runIfDue() {
	if l.life.Err() != nil {
		return
	}
	// The Clock cannot cancel a task, so one that an earlier call has replaced still comes here.
	if l.dueAt.IsZero() || l.dueAt.After(l.clock.now) {
		return
	}
	l.dueAt = time.Time{}
	next := l.step(l.life)
	l.runAt(next)
}
