package lifecycle

import (
	"fmt"

	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// times are the policy's fast ones for hard evidence, and for the first question, which shows whether there is any.
func (f *facts) times() policy.Times {
	if f.Policy.FastTrack == nil {
		return f.Policy.Times
	}
	if f.Status.Verdict == "" || f.onFastTrack() {
		return *f.Policy.FastTrack
	}
	return f.Policy.Times
}

func (f *facts) onFastTrack() bool {
	return f.Policy.Rules().TakesFastTrack(f.decisive().SourceVerdict)
}

// askedEarly says whether the answer came only for the fast track's sake, and is too soft for it.
func (f *facts) askedEarly() bool {
	return f.Policy.FastTrack != nil && f.Answer.At.Before(f.firstCheckAt())
}

// backToUsualTimes lets nothing of an early answer count.
func (s *step) backToUsualTimes() {
	s.forgetAbsences()
	decisive := s.decisive()
	const format = "%s That is not enough for the fast track, so the sources are asked again at %s."
	s.reset(decisive.Reason, fmt.Sprintf(format, quote(decisive), text.Time(s.firstCheckAt())))
}
