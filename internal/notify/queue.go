package notify

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

const (
	// gatherFor lets the Nodes of one moment share a message.
	gatherFor = 5 * time.Second
	// The pause after a failure doubles from gatherFor to longestPause. After mostTries, about an hour, the events are given up.
	longestPause = 10 * time.Minute
	mostTries    = 13
	mostEvents   = 200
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

// Add returns at once. The event is lost if the context ends first.
func (q *Queue) Add(ctx context.Context, policyName string, event Event) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byPolicy == nil {
		q.byPolicy = map[string]*backlog{}
	}
	b := cmp.Or(q.byPolicy[policyName], &backlog{})
	if q.byPolicy[policyName] = b; len(b.events) < mostEvents {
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
	return cmp.Or(q.byPolicy[policyName], &backlog{}).failure
}

func (q *Queue) deliver(ctx context.Context, policyName string, b *backlog) {
	for failures, more := 0, true; more; {
		select {
		case <-q.Clock.After(min(gatherFor<<failures, longestPause)):
		case <-ctx.Done():
			return
		}
		q.mu.Lock()
		message := Compose(policyName, slices.Clone(b.events), b.leftOut)
		q.mu.Unlock()
		err := q.Send(ctx, message)
		failures++
		givenUp := err != nil && failures == mostTries

		q.mu.Lock()
		if b.failure = err; err == nil {
			b.events, b.leftOut, failures = b.events[len(message.Events):], b.leftOut-message.LeftOut, 0
		} else if givenUp {
			b.events, b.leftOut = nil, b.leftOut+len(b.events)
		}
		more = len(b.events) > 0
		b.sending = more
		q.mu.Unlock()
		q.Sent(policyName, err, givenUp)
	}
}
