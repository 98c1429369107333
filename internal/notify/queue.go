package notify

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// batchDelay lets the Nodes of one moment share a message.
	batchDelay = 5 * time.Second
	// The pause after a failure doubles from batchDelay to maxPause. After maxTries, about an hour, the events are given up.
	maxPause  = 10 * time.Minute
	maxTries  = 13
	maxEvents = 200
)

// Queue holds each policy's events until its receiver takes them. Nothing ever waits on a receiver but its own policy's messages.
type Queue struct {
	Clock clock.Clock
	// Send returns nil too for a policy that has no receiver.
	Send func(context.Context, Message) error
	// Sent follows each try. givenUp is true if that was the last.
	Sent func(policyName string, err error, givenUp bool)

	mu       sync.Mutex
	byPolicy map[string]*backlog
}

type backlog struct {
	events  []Event
	leftOut int
	sending bool
	failure error
}

// removeSent drops what a message has delivered. Events that were added while it was on its way stay.
func (b *backlog) removeSent(message Message) {
	b.events = b.events[len(message.Events):]
	b.leftOut -= message.LeftOut
}

// giveUp drops all events. The next message that arrives tells how many they were.
func (b *backlog) giveUp() {
	b.leftOut += len(b.events)
	b.events = nil
}

// Add returns at once. The event is lost if the context ends first.
func (q *Queue) Add(ctx context.Context, policyName string, event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byPolicy == nil {
		q.byPolicy = map[string]*backlog{}
	}
	b := q.byPolicy[policyName]
	if b == nil {
		b = &backlog{}
		q.byPolicy[policyName] = b
	}
	if len(b.events) < maxEvents {
		b.events = append(b.events, event)
	} else {
		b.leftOut++
	}
	if !b.sending {
		b.sending = true
		go q.deliver(ctx, policyName, b)
	}
}

// Failure is why the policy's last message did not arrive, or nil.
func (q *Queue) Failure(policyName string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.byPolicy[policyName]
	if b == nil {
		return nil
	}
	return b.failure
}

// deliver sends the backlog until it is empty, or the context ends.
func (q *Queue) deliver(ctx context.Context, policyName string, b *backlog) {
	failures := 0
	for {
		pause := min(batchDelay<<failures, maxPause)
		select {
		case <-q.Clock.After(pause):
		case <-ctx.Done():
			return
		}
		q.mu.Lock()
		message := Compose(policyName, slices.Clone(b.events), b.leftOut)
		q.mu.Unlock()

		err := q.Send(ctx, message)
		if err == nil {
			failures = 0
		} else {
			failures++
		}
		givenUp := failures == maxTries

		q.mu.Lock()
		b.failure = err
		if err == nil {
			b.removeSent(message)
		} else if givenUp {
			b.giveUp()
		}
		more := len(b.events) > 0
		b.sending = more
		q.mu.Unlock()

		q.Sent(policyName, err, givenUp)
		if !more {
			return
		}
	}
}
