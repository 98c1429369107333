package existence

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Question asks about one NotReady or deleted Node.
type Question struct {
	Node *nodes.Node
	// Prior holds what the sources said last time.
	Prior []v1alpha1.SourceVerdict
	// Direct asks for the surest read, at once: a step that cannot be undone follows.
	Direct bool
	// RoundsApart, if set, is the least time since the last round, in place of the Batcher's own.
	RoundsApart time.Duration
	// SurveySince makes absence rest on a survey that is no older than this.
	SurveySince time.Time
	// Early is true if more checks have to follow before anything can be done.
	// What costs a list is then left to those checks, which many Nodes can share.
	Early bool
	// ListedSince, if set, lets a list that was made since then answer for a deleted Node.
	ListedSince time.Time
	// Deleted is true if the Node is gone already. Only a sighting then matters, unless the question is Direct.
	Deleted bool
}

// NeedsProof says whether a miss is to be acted on, so that the source must show that it can see.
func (q *Question) NeedsProof() bool { return !q.Deleted || q.Direct }

// Answer is what the sources said of one Node.
type Answer struct {
	// At is when the earliest of the calls began, and Done when the last one ended.
	At, Done time.Time
	Direct   bool
	Sources  []v1alpha1.SourceVerdict
	// Cached names the sources whose verdict may only mean that they have yet to forget the machine.
	Cached []string
	// Fallbacks names the sources that decide only where no other has an opinion.
	Fallbacks []string
	// Indirect names the sources that are no inventory. They cannot tell a machine's old installation from its new one.
	Indirect []string
	// RuledOut holds what sources would have said, had the memory not ruled out a machine with the Node's id, name or address.
	RuledOut []v1alpha1.SourceVerdict
	// GoneAt is when a source's AwaitingTimeout ends.
	GoneAt time.Time
	// Returned is true if a source sees a deleted Node's machine running, with no Node to it.
	Returned bool
}

// Merge adds the answer of another group of sources. An answer is as old as its oldest part.
func (a *Answer) Merge(other Answer) {
	a.At = Earliest(a.At, other.At)
	if other.Done.After(a.Done) {
		a.Done = other.Done
	}
	if other.GoneAt.After(a.GoneAt) {
		a.GoneAt = other.GoneAt
	}
	a.Returned = a.Returned || other.Returned
	a.Sources = append(a.Sources, other.Sources...)
	a.Cached = append(a.Cached, other.Cached...)
	a.Fallbacks = append(a.Fallbacks, other.Fallbacks...)
	a.Indirect = append(a.Indirect, other.Indirect...)
	a.RuledOut = append(a.RuledOut, other.RuledOut...)
}

// Earliest returns the earlier of two times, where zero stands for never.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() {
		return b
	}
	if b.IsZero() || a.Before(b) {
		return a
	}
	return b
}
