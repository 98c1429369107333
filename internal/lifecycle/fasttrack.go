package lifecycle

import (
	"fmt"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// times are the policy's fast ones for hard evidence, and for the first question, which shows whether there is any.
func (s *step) times() policy.Times {
	if s.Policy.FastTrack != nil && (s.Status.Verdict == "" || s.onFastTrack(s.Status.Sources)) {
		return *s.Policy.FastTrack
	}
	return s.Policy.Times
}

func (s *step) onFastTrack(verdicts []v1alpha1.SourceVerdict) bool {
	return s.isHard(existence.Decisive(verdicts))
}

// isHard says whether the policy's fast track takes that verdict.
func (s *step) isHard(verdict v1alpha1.SourceVerdict) bool {
	return s.Policy.FastTrack != nil && (verdict.Reason == v1alpha1.ReasonMachineTerminated ||
		verdict.Reason == v1alpha1.ReasonMachineAbsent && verdict.Machine != "" || s.callsForFailover(verdict))
}

// withoutLingering sets aside the sources that have yet to forget a machine of which another has hard evidence.
func (s *step) withoutLingering(verdicts []v1alpha1.SourceVerdict) []v1alpha1.SourceVerdict {
	if !slices.ContainsFunc(verdicts, s.isHard) {
		return verdicts
	}
	rest := slices.Clone(verdicts)
	for i, verdict := range rest {
		if slices.Contains(s.Answer.Lingering, verdict.Source) {
			rest[i].Verdict, rest[i].Reason, rest[i].Message = v1alpha1.VerdictNotMine, "", "the fast track does not wait for it to forget the machine"
		}
	}
	if !s.onFastTrack(rest) {
		return verdicts
	}
	return rest
}

// askedEarly says whether the answer came only for the fast track's sake, and is too soft for it.
func (s *step) askedEarly() bool {
	return s.Policy.FastTrack != nil && s.Answer.At.Before(s.firstCheckAt())
}

// backToUsualTimes lets nothing of an early answer count.
func (s *step) backToUsualTimes(decisive v1alpha1.SourceVerdict) {
	for i := range s.Status.Sources {
		s.Status.Sources[i].MissingSince = nil
	}
	s.reset(decisive.Reason, fmt.Sprintf("%s That is not enough for the fast track, so the sources are asked again at %s.", quote(decisive), text.Time(s.firstCheckAt())))
}
