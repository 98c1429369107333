package notify

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// batchDelay lets the Nodes of one moment share a message.
	batchDelay = 5 * time.Second
	// The pause after a failure doubles from batchDelay to maxPause.
	maxPause = 10 * time.Minute
	// After maxTries, about an hour, the events that need nobody are given up. The others are tried for as long as it takes.
	maxTries = 13
)

// Queue holds each policy's events until its receiver takes them. Nothing ever waits on a receiver but its own policy's messages.
type Queue struct {
	Clock clock.Clock
	// Send returns nil too for a policy that has no receiver.
	Send func(context.Context, Message) error
	// Sent follows each try. dropped is true if events were given up with it.
	Sent func(policyName string, err error, dropped bool)

	mu       sync.Mutex
	byPolicy map[string]*backlog
}

// backlogOf needs the lock.
func (q *Queue) backlogOf(policyName string) *backlog {
	if q.byPolicy == nil {
		q.byPolicy = map[string]*backlog{}
	}
	if q.byPolicy[policyName] == nil {
		q.byPolicy[policyName] = &backlog{}
	}
	return q.byPolicy[policyName]
}

// Add returns at once. Delivery ends with the context, and the next start then goes on from ToldUntil.
func (q *Queue) Add(ctx context.Context, policyName string, event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.backlogOf(policyName)
	b.add(event)
	if !b.sending {
		b.sending = true
		go q.deliver(ctx, policyName, b)
	}
}

// Failure is why the policy's last message did not arrive, or nil.
func (q *Queue) Failure(policyName string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlogOf(policyName).failure
}

// ToldUntil is the time up to which the policy's receiver has taken all that needs a person, or zero.
func (q *Queue) ToldUntil(policyName string) time.Time {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.backlogOf(policyName).toldUntil()
}

// NoteTold moves ToldUntil on to a time that the receiver has been told of before.
func (q *Queue) NoteTold(policyName string, until time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.backlogOf(policyName).noteDelivered(until)
}

// deliver sends the backlog until it is empty, or the context ends.
func (q *Queue) deliver(ctx context.Context, policyName string, b *backlog) {
	failures := 0
	pause := batchDelay
	for {
		select {
		case <-q.Clock.After(pause):
		case <-ctx.Done():
			return
		}
		err := q.sendWhatFits(ctx, policyName, b)
		if err == nil {
			failures = 0
		} else {
			failures++
		}
		pause = pauseAfter(failures, err)

		q.mu.Lock()
		b.failure = err
		isTimeToGiveUp := failures > 0 && failures%maxTries == 0
		dropped := isTimeToGiveUp && b.dropRoutine()
		more := len(b.events) > 0
		b.sending = more
		q.mu.Unlock()

		q.Sent(policyName, err, dropped)
		if !more {
			return
		}
	}
}

func pauseAfter(failures int, err error) time.Duration {
	pause := min(batchDelay<<min(failures, maxTries), maxPause)
	if asked, ok := errors.AsType[*PauseError](err); ok {
		return max(pause, asked.Pause)
	}
	return pause
}

// sendWhatFits sends one message, with half as many events each time that it is too large.
func (q *Queue) sendWhatFits(ctx context.Context, policyName string, b *backlog) error {
	q.mu.Lock()
	picked := b.next(maxEvents)
	leftOut := b.leftOut
	q.mu.Unlock()

	err := q.Send(ctx, Compose(policyName, copyOf(picked), leftOut))
	for errors.Is(err, ErrTooLarge) && len(picked) > 1 {
		q.mu.Lock()
		picked = b.next(len(picked) / 2)
		q.mu.Unlock()
		err = q.Send(ctx, Compose(policyName, copyOf(picked), leftOut))
	}
	if errors.Is(err, ErrTooLarge) {
		err = q.Send(ctx, Compose(policyName, []Event{picked[0].brief()}, leftOut))
	}
	if err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	b.removeSent(picked, leftOut)
	return nil
}

func copyOf(picked []*Event) []Event {
	events := make([]Event, len(picked))
	for i, event := range picked {
		events[i] = *event
	}
	return events
}
