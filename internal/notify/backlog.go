package notify

import (
	"slices"
	"time"
)

// maxEvents bounds one message, and also the events in a backlog that need nobody.
const maxEvents = 200

// backlog is what a policy's receiver has yet to be told. Of the events that need a person it drops none, and holds one of each kind for each record.
type backlog struct {
	// events are in the order in which they came.
	events  []*Event
	routine int
	leftOut int
	// delivered is the latest neededSince that the receiver has taken.
	delivered time.Time

	sending bool
	failure error
}

func (b *backlog) add(event Event) {
	switch {
	case event.needsAPerson():
		b.events = slices.DeleteFunc(b.events, event.replaces)
	case b.routine == maxEvents:
		b.leftOut++
		return
	default:
		b.routine++
	}
	b.events = append(b.events, &event)
}

// next picks at most that many events for a message, those that need a person before all others.
func (b *backlog) next(room int) []*Event {
	urgent := len(b.events) - b.routine
	roomForRoutine := max(room-urgent, 0)
	var picked []*Event
	for _, event := range b.events {
		switch {
		case len(picked) == room:
			return picked
		case event.needsAPerson():
			picked = append(picked, event)
		case roomForRoutine > 0:
			roomForRoutine--
			picked = append(picked, event)
		}
	}
	return picked
}

// removeSent drops what a message has delivered. Events that were added while it was on its way stay.
func (b *backlog) removeSent(sent []*Event, leftOut int) {
	for _, event := range sent {
		b.noteDelivered(event.neededSince)
		if !event.needsAPerson() {
			b.routine--
		}
	}
	b.events = slices.DeleteFunc(b.events, func(event *Event) bool { return slices.Contains(sent, event) })
	b.leftOut -= leftOut
}

func (b *backlog) noteDelivered(neededSince time.Time) {
	if neededSince.After(b.delivered) {
		b.delivered = neededSince
	}
}

// dropRoutine gives up the events that need nobody, and says whether there were any. The next message that arrives tells how many.
func (b *backlog) dropRoutine() bool {
	dropped := b.routine
	b.events = slices.DeleteFunc(b.events, func(event *Event) bool { return !event.needsAPerson() })
	b.leftOut += dropped
	b.routine = 0
	return dropped > 0
}

// toldUntil stops short of the oldest event that needs a person and has yet to arrive.
func (b *backlog) toldUntil() time.Time {
	until := b.delivered
	for _, event := range b.events {
		if event.needsAPerson() && !event.neededSince.After(until) {
			until = event.neededSince.Add(-time.Microsecond)
		}
	}
	return until
}
