package existence

import (
	"slices"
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
	// Early is true if more checks have to follow before anything can be done. What costs a list is then left to those, which many Nodes can share.
	Early bool
	// ListedSince, if set, lets a list that was made since then answer for a deleted Node.
	ListedSince time.Time
	// Deleted is true if only a sighting matters, as the Node is gone already.
	Deleted bool
}

// Answer is what the sources said of one Node.
type Answer struct {
	// At is when the earliest of the calls began, and Done when the last one ended.
	At, Done time.Time
	Direct   bool
	Sources  []v1alpha1.SourceVerdict
	// Lingering names the sources whose verdict may only mean that they have yet to forget the machine.
	Lingering []string
	// PassedOver holds what sources would have said, had the memory not ruled out a machine with the Node's id, name or address.
	PassedOver []v1alpha1.SourceVerdict
	// GoneAt is when a source's AwaitingTimeout ends.
	GoneAt time.Time
	// Returned is true if a source sees a deleted Node's machine running, with no Node to it.
	Returned bool
}

// Merge adds the answer of another group of sources.
func (a *Answer) Merge(other Answer) {
	if a.At.IsZero() || !other.At.IsZero() && other.At.Before(a.At) {
		a.At = other.At
	}
	if other.Done.After(a.Done) {
		a.Done = other.Done
	}
	if other.GoneAt.After(a.GoneAt) {
		a.GoneAt = other.GoneAt
	}
	a.Returned, a.PassedOver = a.Returned || other.Returned, append(a.PassedOver, other.PassedOver...)
	a.Sources, a.Lingering = append(a.Sources, other.Sources...), append(a.Lingering, other.Lingering...)
}

// Decisive returns the verdict that speaks for all: any sign of the machine outweighs doubt, and doubt outweighs
// Gone. Of several Gones, that of a source which still sees the machine counts, and otherwise the strongest.
func Decisive(verdicts []v1alpha1.SourceVerdict) v1alpha1.SourceVerdict {
	decisive := v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictNotMine, Reason: v1alpha1.ReasonNoSource}
	for _, verdict := range verdicts {
		if weight(verdict) > weight(decisive) {
			decisive = verdict
		}
	}
	return decisive
}

func weight(v v1alpha1.SourceVerdict) int {
	switch {
	case v.Verdict == v1alpha1.VerdictNotMine:
		return 0
	case v.Verdict == v1alpha1.VerdictRunning:
		return 11
	case v.Verdict == v1alpha1.VerdictStopped:
		return 10
	case v.Reason == v1alpha1.ReasonAwaitingTimeout:
		return 8
	case v.Verdict != v1alpha1.VerdictGone:
		return 9
	case IsRefuted(v.Reason):
		// This source cannot see the Node's machine, so no other's evidence may pass over its doubt.
		return 7
	case v.Reason == v1alpha1.ReasonSuperseded && v.Evidence == v1alpha1.EvidencePresumed:
		// This may be the very machine that ran the Node, with its volumes still mounted.
		return 6
	case v.Reason == v1alpha1.ReasonSuperseded:
		return 5
	case v.Reason == v1alpha1.ReasonMachinePoweredOff:
		return 4
	}
	return strength(v.Evidence)
}

// IsRefuted says whether a verdict's reason means that the Node has outlived that verdict before.
func IsRefuted(reason v1alpha1.Reason) bool {
	return reason == v1alpha1.ReasonVerdictRefuted || reason == v1alpha1.ReasonStaleProviderID
}

// WasOnlyOff says whether a verdict's GoneKey is about a machine that was powered off, and not missing.
func WasOnlyOff(verdict v1alpha1.SourceVerdict) bool {
	return verdict.OnlyOff || verdict.Reason == v1alpha1.ReasonMachinePoweredOff
}

func strength(evidence v1alpha1.Evidence) int {
	switch evidence {
	case v1alpha1.EvidenceTerminated:
		return 3
	case v1alpha1.EvidenceAbsent:
		return 2
	}
	return 1
}

// Doubts returns why a decisive Gone cannot be trusted yet. Doubts about weaker evidence do not count.
func Doubts(verdicts []v1alpha1.SourceVerdict) []v1alpha1.Doubt {
	decisive := Decisive(verdicts)
	var doubts []v1alpha1.Doubt
	for _, verdict := range verdicts {
		counts := decisive.Verdict == v1alpha1.VerdictGone && strength(verdict.Evidence) >= strength(decisive.Evidence)
		for _, doubt := range verdict.Doubts {
			if counts && !slices.ContainsFunc(doubts, func(d v1alpha1.Doubt) bool { return d.Reason == doubt.Reason }) {
				doubts = append(doubts, doubt)
			}
		}
	}
	return doubts
}
