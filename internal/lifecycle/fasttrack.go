package lifecycle

import (
	"fmt"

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
	return s.Policy.Rules().TakesFastTrack(existence.Decisive(verdicts).SourceVerdict)
}

// askedEarly says whether the answer came only for the fast track's sake, and is too soft for it.
func (s *step) askedEarly() bool {
	return s.Policy.FastTrack != nil && s.Answer.At.Before(s.firstCheckAt())
}

// backToUsualTimes lets nothing of an early answer count.
func (s *step) backToUsualTimes(decisive existence.Conclusion) {
	for i := range s.Status.Sources {
		s.Status.Sources[i].MissingSince = nil
	}
	s.reset(decisive.Reason, fmt.Sprintf("%s That is not enough for the fast track, so the sources are asked again at %s.", quote(decisive), text.Time(s.firstCheckAt())))
}
