package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

const (
	// maxBackOff bounds the pause between checks of a Node whose verdict does not change.
	maxBackOff = 20 * time.Minute
	// answerTTL is how long after it came in an answer may still set off a step.
	answerTTL = 30 * time.Second
	// etcdProbeTimeout is what it can take to find that an etcd member does not answer.
	etcdProbeTimeout = time.Minute
)

// check is a kind of question for the sources.
type check uint8

const (
	noCheck check = iota
	// routineCheck may share a round with other Nodes.
	routineCheck
	// directCheck asks for the surest read, at once. It goes before each step that cannot be undone.
	directCheck
)

// backOff returns when to ask again, after a check at last, about something that has been so since then.
// The pause doubles with age. It ends on a multiple of itself, so that Nodes fall due together and share a round.
func backOff(last, since time.Time, interval, maxPause time.Duration) time.Time {
	pause := interval
	for pause <= last.Sub(since) && pause*2 <= maxPause {
		pause *= 2
	}
	return last.Truncate(pause).Add(pause)
}

func (f *facts) backOff(last, since time.Time) time.Time {
	return backOff(last, since, f.times().Interval, min(8*f.Policy.Interval, maxBackOff))
}

func (f *facts) firstCheckAt() time.Time {
	if f.retirement() != nil {
		return f.Node.Since
	}
	return f.Node.Since.Add(f.times().NotReadyFor)
}

// nextCheck is when the sources are due again after a Gone. It follows from the record alone, so it survives a restart.
func (f *facts) nextCheck() time.Time {
	last := f.Status.LastGoneAt.Time
	if f.in(v1alpha1.PhaseHeld) || f.in(v1alpha1.PhaseFailedOver) {
		return f.backOff(last, timeOf(f.Status.FirstGoneAt).Add(f.times().GraceWindow))
	}
	if failure := f.Status.WriteFailure; failure != nil && f.in(v1alpha1.PhaseDraining) {
		return f.backOff(last, failure.Since.Time)
	}
	return last.Add(f.times().Interval)
}

// evidenceExpiresAt is when the next check is so late that the verdicts are no longer in a row.
func (f *facts) evidenceExpiresAt() time.Time { return f.nextCheck().Add(f.Policy.GraceWindow) }

// nextWatch is when the sources are due for a Node with a count of zero.
func (f *facts) nextWatch() time.Time {
	first := f.firstCheckAt()
	last := f.lastAsked()
	if last.IsZero() || f.Status.Verdict == "" {
		// No answer is about the Node as it is now.
		return first
	}
	if f.Policy.FastTrack != nil && last.Before(first) {
		// The last answer came early, and did not count.
		return first
	}
	return latest(existence.Earliest(f.watchAfter(last), f.successorDueAt(last)), first)
}

func (f *facts) watchAfter(last time.Time) time.Time {
	usual := last.Add(f.times().Interval)
	if f.isKeptFor(existence.Waiting) {
		if end := f.timeoutEnds(); end.After(last) {
			return earliest(end, usual)
		}
		return usual
	}
	// A Gone that the Lease has overruled, and a source that fails, may change at any time.
	if f.Status.Verdict == v1alpha1.VerdictGone || f.isKeptFor(existence.Unknown) {
		return usual
	}
	return f.backOff(last, timeOf(f.Status.VerdictSince))
}

func (f *facts) lastAsked() time.Time {
	if f.Answer != nil {
		return f.Answer.At
	}
	return f.AskedAt
}

func (f *facts) timeoutEnds() time.Time {
	if f.Answer != nil {
		return f.Answer.GoneAt
	}
	return f.GoneAt
}

func (f *facts) hasFreshAnswer() bool {
	if f.Answer == nil {
		return false
	}
	ttl := answerTTL
	// No delete follows while there is an etcd member to deal with.
	if f.Etcd != nil && *f.Etcd != (EtcdMember{}) {
		ttl += etcdProbeTimeout
	}
	return f.Now.Sub(f.Answer.Done) <= ttl
}

// justChecked says whether the sources were just asked again, by their surest read.
func (f *facts) justChecked() bool { return f.hasFreshAnswer() && f.Answer.Direct }

// question returns what to ask the sources about a NotReady Node.
func (f *facts) question(kind check) *existence.Question {
	question := &existence.Question{
		Node:        f.Node,
		Prior:       f.Status.Sources,
		Direct:      kind == directCheck,
		SurveySince: timeOf(f.Status.FirstGoneAt),
	}
	// After an Unknown the whole question is put at once, or a count would start that only its last check resets.
	moreChecksFollow := f.Status.Confirmations+1 < f.Policy.Spec.Confirmations
	question.Early = moreChecksFollow && f.Status.Verdict != v1alpha1.VerdictUnknown
	if times := f.times(); times != f.Policy.Times {
		question.RoundsApart = times.Interval / 5
	}
	return question
}

// askAt asks the sources if that time has come, and otherwise wakes then.
func (s *step) askAt(at time.Time, kind check) {
	if s.isTimeToAsk(at) {
		s.decision.Ask = s.question(kind)
	}
}

func (s *step) askNow(kind check) { s.askAt(s.Now, kind) }

// isTimeToAsk is false while a question is under way, and before that time. In the latter case the step wakes then.
func (s *step) isTimeToAsk(at time.Time) bool {
	if s.Asking {
		return false
	}
	if s.Now.Before(at) {
		s.wakeBy(at)
		return false
	}
	return true
}

// wakeBy has the Node decided on again by that time, unless it is zero.
func (s *step) wakeBy(at time.Time) {
	s.decision.WakeAt = existence.Earliest(s.decision.WakeAt, at)
}

// pollUntil has the Node decided on again every few seconds, until the deadline.
func (s *step) pollUntil(deadline time.Time) {
	s.wakeBy(deadline)
	s.wakeBy(s.Now.Add(drainPoll))
}
