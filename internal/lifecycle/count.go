package lifecycle

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// count is a run of Gone verdicts.
type count struct {
	confirmations int32
	first, last   *metav1.MicroTime
}

func (s *step) setCount(c count) {
	s.Status.Confirmations = c.confirmations
	s.Status.FirstGoneAt = c.first
	s.Status.LastGoneAt = c.last
}

// countWithAnswer returns the count after the Gone that has just come in.
func (f *facts) countWithAnswer() count {
	at := f.Answer.At
	c := count{f.Status.Confirmations, f.Status.FirstGoneAt, f.Status.LastGoneAt}
	if c.confirmations == 0 {
		return count{confirmations: 1, first: stamp(f.countStart()), last: stamp(at)}
	}
	if f.in(v1alpha1.PhaseFailedOver) && !f.Answer.Direct && at.Before(f.nextCheck()) {
		// The watch for the machine's start is not worth a write each time.
		return c
	}
	if f.confirmed() {
		c.last = stamp(latest(at, c.last.Time))
		return c
	}
	if at.Before(c.last.Add(f.times().Interval)) {
		// Verdicts that come too close together may share one fault of the provider's.
		return c
	}
	c.confirmations = min(c.confirmations+1, f.Policy.Spec.Confirmations)
	c.last = stamp(at)
	return c
}

// countStart dates the first Gone. The watch on the Lease runs from that time, and a slow source's answer is older than the Lease's first reading.
func (f *facts) countStart() time.Time {
	if f.mayFitBetweenRenewals() {
		return f.Now
	}
	return f.Answer.At
}

// confirmed says whether the count has all of its verdicts, and spans the grace window.
func (f *facts) confirmed() bool {
	if f.isRetired() {
		return f.Status.Confirmations > 0
	}
	span := timeOf(f.Status.LastGoneAt).Sub(timeOf(f.Status.FirstGoneAt))
	return f.Status.Confirmations >= f.Policy.Spec.Confirmations && span >= f.times().GraceWindow
}

// confirmationsNeeded is the length of a complete count. A retirement completes one at any length.
func (f *facts) confirmationsNeeded() int32 {
	if f.isRetired() {
		return max(1, f.Status.Confirmations)
	}
	return f.Policy.Spec.Confirmations
}

// countCompleteAt is when a count that has begun is confirmed at the soonest.
func (f *facts) countCompleteAt() time.Time {
	times := f.times()
	checksLeft := max(1, f.Policy.Spec.Confirmations-f.Status.Confirmations)
	return latest(f.Status.LastGoneAt.Add(time.Duration(checksLeft)*times.Interval), f.Status.FirstGoneAt.Add(times.GraceWindow))
}

// bearing is what an answer does to the count.
type bearing uint8

const (
	// addsToCount is a Gone like those before.
	addsToCount bearing = iota
	// startsNewCount is a Gone of another sort than those before.
	startsNewCount
	// startsTrustedCount is the first Gone from sources that have been shown to see.
	startsTrustedCount
	// tooEarly is an answer that came only for the fast track's sake, and is too soft for it.
	tooEarly
	// interruptsCount says nothing for the machine, nor against it.
	interruptsCount
	// clearsCount is any sign of the machine.
	clearsCount
)

// bearingOfAnswer classifies the answer, whose verdicts are in the status by now.
func (f *facts) bearingOfAnswer(before *facts) bearing {
	outcome := f.decisive().Outcome
	switch {
	case f.askedEarly():
		return tooEarly
	case outcome == existence.Unknown, outcome == existence.Waiting:
		return interruptsCount
	case !outcome.IsGone():
		return clearsCount
	case f.isOfAnotherSort(before):
		return startsNewCount
	case before.isDistrusted() && !f.isDistrusted():
		// Verdicts from a source that could not see say nothing of what it sees now.
		return startsTrustedCount
	}
	return addsToCount
}

// isOfAnotherSort says whether a Gone differs from those that were counted so far.
func (f *facts) isOfAnotherSort(before *facts) bool {
	if interrupted := before.Status.Interrupted; interrupted != nil && before.Status.Confirmations == 0 {
		return interrupted.Reason != f.decisive().Outcome.Reason()
	}
	if existence.AnySuperseded(before.Status.Sources) && !existence.AnySuperseded(f.Status.Sources) {
		return true
	}
	if before.failsOver() != f.failsOver() {
		// An approval of a failover is none of a delete.
		return true
	}
	if before.onFastTrack() {
		return !f.onFastTrack()
	}
	// A count that is complete by the usual times loses nothing when harder evidence comes.
	return f.onFastTrack() && !before.confirmed()
}

// isDistrusted says whether a doubt about the verdicts would hold the Node.
func (f *facts) isDistrusted() bool {
	return slices.ContainsFunc(existence.Doubts(f.Status.Sources), func(doubt v1alpha1.Doubt) bool {
		hold := f.holdFor(doubt)
		return hold != "" && !f.isApproved(hold)
	})
}
