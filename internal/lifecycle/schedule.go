package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// longestBackOff bounds the pause between checks of a Node whose verdict does not change.
const longestBackOff = 20 * time.Minute

// backOff returns when to ask again, after a check at last, about something that has been so since then.
// The pause doubles with age. It ends on a multiple of itself, so that Nodes fall due together and share a round.
func backOff(last, since time.Time, interval, longest time.Duration) time.Time {
	pause := interval
	for pause <= last.Sub(since) && pause*2 <= longest {
		pause *= 2
	}
	return last.Truncate(pause).Add(pause)
}

func (s *step) backOff(last, since time.Time) time.Time {
	return backOff(last, since, s.times().Interval, min(8*s.Policy.Interval, longestBackOff))
}

// nextCheck is when the sources are due again after a Gone. It follows from the record alone, so it survives a restart.
func (s *step) nextCheck() time.Time {
	last := s.Status.LastGoneAt.Time
	if s.in(v1alpha1.PhaseHeld) || s.in(v1alpha1.PhaseFailedOver) {
		return s.backOff(last, timeOf(s.Status.FirstGoneAt).Add(s.times().GraceWindow))
	}
	if failure := s.Status.WriteFailure; failure != nil && s.in(v1alpha1.PhaseDraining) {
		return s.backOff(last, failure.Since.Time)
	}
	return last.Add(s.times().Interval)
}

func (s *step) lastAsked() time.Time {
	if s.Answer != nil {
		return s.Answer.At
	}
	return s.AskedAt
}

// scheduleWatch plans the next check of a Node with a count of zero.
func (s *step) scheduleWatch() {
	last, goneAt := s.lastAsked(), s.GoneAt
	if s.Answer != nil {
		goneAt = s.Answer.GoneAt
	}
	next := last.Add(s.times().Interval)
	switch {
	case last.IsZero() || s.Status.Verdict == "":
		// No answer is about the Node as it is now.
		next = time.Time{}
	case s.Policy.FastTrack != nil && last.Before(s.firstCheckAt()):
		next = last
	case s.Status.Reason == v1alpha1.ReasonAwaitingTimeout:
		if goneAt.After(last) && goneAt.Before(next) {
			next = goneAt
		}
	case s.Status.Verdict != v1alpha1.VerdictGone && s.Status.Reason != v1alpha1.ReasonSourceUnknown:
		next = s.backOff(last, timeOf(s.Status.VerdictSince))
	}
	s.askAt(latest(next, s.firstCheckAt()), false)
}

// askAt asks the sources if that time has come, and otherwise wakes then.
func (s *step) askAt(at time.Time, direct bool) {
	switch {
	case s.Asking:
	case s.Now.Before(at):
		s.wakeBy(at)
	default:
		s.Ask = &existence.Question{Node: s.Node, Prior: s.Status.Sources, Direct: direct, SurveySince: timeOf(s.Status.FirstGoneAt)}
		// After an Unknown the whole question is put at once, or a count would start that only its last check resets.
		s.Ask.Early = s.Status.Confirmations+1 < s.Policy.Spec.Confirmations && s.Status.Verdict != v1alpha1.VerdictUnknown
		if times := s.times(); times != s.Policy.Times {
			s.Ask.RoundsApart = times.Interval / 5
		}
	}
}
