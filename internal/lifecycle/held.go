package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// answerLasts is how long after it came in an answer may still set off a step.
	answerLasts = 30 * time.Second
	// approvalsApart is the least time between the rounds that approvals bring on, as a person is waiting.
	approvalsApart = time.Second
	// probeLasts is what it can take to find that an etcd member does not answer.
	probeLasts = time.Minute
)

// judge handles a confirmed Node: it is held, drained or failed over. Only a fresh answer starts either of the last two.
func (s *step) judge() {
	if s.in(v1alpha1.PhaseFailedOver) || s.in(v1alpha1.PhaseDraining) && s.Status.Drain != nil {
		if s.Need = s.needForWeakerEvidence(); s.Need != NeedNothing {
			return
		}
		if holds := s.holds(); len(holds) > 0 {
			s.hold(holds)
		} else if s.failsOver() {
			s.failOver()
		} else {
			s.drain()
		}
		return
	}
	if !s.hasFreshAnswer() {
		s.awaitAnswer()
		return
	}
	if s.Need = s.needForHolds(); s.Need != NeedNothing {
		return
	}
	if interrupted := s.Status.Interrupted; interrupted != nil {
		s.Status.WaitingSince = interrupted.WaitingSince
		s.Status.Interrupted = nil
	}
	if holds := s.holds(); len(holds) > 0 {
		s.hold(holds)
	} else if reason, message, until := s.reasonToWait(); reason != "" {
		status := s.Status
		s.setHolds(nil)
		status.Phase, status.Reason, status.Message = v1alpha1.PhaseConfirming, reason, message
		s.setEarliest(nil)
		s.askAt(s.nextCheck(), false)
		s.wakeBy(until)
	} else if s.failsOver() {
		s.failOver()
	} else {
		s.Status.Drain = &v1alpha1.DrainStatus{StartedAt: *stamp(s.Now)}
		s.drain()
	}
}

func (s *step) hasFreshAnswer() bool {
	lasts := answerLasts
	// No delete follows while there is a member to deal with.
	if s.Etcd != nil && *s.Etcd != (EtcdMember{}) {
		lasts += probeLasts
	}
	return s.Answer != nil && s.Now.Sub(s.Answer.Done) <= lasts
}

// awaitAnswer leaves the record as it is, and asks early if its holds are out of date.
func (s *step) awaitAnswer() {
	holds := s.holds()
	_, _, until := s.reasonToWait()
	outdated := !slices.Equal(namesOf(holds), s.Status.Holds) || s.in(v1alpha1.PhaseConfirming) && !s.surveyPending() && until.IsZero()
	if outdated || s.Answer != nil || s.AskedAt.IsZero() {
		if s.askAt(s.Now, false); s.Ask != nil && outdated && len(s.approved) > 0 {
			s.Ask.RoundsApart = approvalsApart
		}
		return
	}
	s.askAt(s.nextCheck(), false)
	s.wakeBy(until)
	s.wakeAtFirstEnd(holds)
}

// needForHolds names the next fact without which the list of holds would be incomplete.
func (s *step) needForHolds() Need {
	switch {
	case s.Access == nil:
		return NeedAccess
	case s.Workload == nil && len(s.Access.Missing) == 0:
		return NeedWorkload
	case s.presumed() && s.Workload != nil && len(s.Workload.Evictable) > 0 && s.Refusals == nil:
		return NeedTrialEviction
	case s.removesEtcdMember() && s.Etcd == nil:
		return NeedEtcd
	}
	return NeedNothing
}

// needForWeakerEvidence names what a drain must look at again if it now rests on a presumption: it may have begun on more.
func (s *step) needForWeakerEvidence() Need {
	switch {
	case s.Answer == nil || !s.mayStillWrite():
	case s.Workload == nil:
		return NeedWorkload
	case s.presumed() && len(s.Workload.Evictable) > 0 && s.Evicted == nil && s.Refusals == nil && s.Status.Drain.EvictedAt != nil:
		return NeedTrialEviction
	}
	return NeedNothing
}

// reasonToWait names what keeps a Node with no hold from being drained just yet, and until when if that is known.
func (s *step) reasonToWait() (v1alpha1.Reason, string, time.Time) {
	for _, doubt := range existence.Doubts(s.Status.Sources) {
		if doubt.Reason == v1alpha1.ReasonSurveyPending {
			return doubt.Reason, text.Sentence(doubt.Message), time.Time{}
		}
	}
	// The control plane has not seen this kubelet fall silent, so a short window could fit between two renewals.
	if _, silent := s.Node.LastHeartbeat(); !silent && s.Status.LeaseRenewTime != nil {
		if until := s.Status.FirstGoneAt.Add(nodes.DefaultLeaseDuration); s.Now.Before(until) {
			return existence.Decisive(s.Status.Sources).Reason, fmt.Sprintf("The Lease is watched until %s, in case it is renewed.", text.Time(until)), until
		}
	}
	return "", "", time.Time{}
}

func (s *step) surveyPending() bool {
	reason, _, _ := s.reasonToWait()
	return reason == v1alpha1.ReasonSurveyPending
}

func (s *step) hold(holds []hold) {
	status, waitingSince := s.Status, cmp.Or(s.Status.WaitingSince, stamp(s.Now))
	s.setHolds(holds)
	status.Phase, status.Reason = v1alpha1.PhaseHeld, v1alpha1.Reason(holds[0].name)
	status.Drain, status.Failover, status.LeftBehind = nil, nil, nil

	// A table shows only the first line.
	lines := []string{fmt.Sprintf("Held by %s. %s", text.Join(status.Holds), quote(existence.Decisive(status.Sources)))}
	var ends time.Time
	timed, approvable := true, true
	for _, h := range holds {
		lines = append(lines, fmt.Sprintf("%s: %s", h.name, text.Sentence(h.why)))
		ends, timed, approvable = latest(ends, h.ends), timed && !h.ends.IsZero(), approvable && h.approvable()
	}
	// An approval behind a hold that stays would take effect unseen, when that one ends.
	if approvable {
		lines = append(lines, "To approve, run: kubectl node-cleanup approve "+s.Node.Name)
	}
	status.Message = strings.Join(lines, "\n")
	asked := slices.Contains(status.Holds, v1alpha1.HoldOptedOut) || slices.Contains(status.Holds, v1alpha1.HoldDryRun)
	if s.setEarliest(nil); timed {
		s.setEarliest(stamp(ends))
	} else if !asked {
		status.WaitingSince = waitingSince
	}
	s.askAt(s.nextCheck(), false)
	s.wakeAtFirstEnd(holds)
}

func (s *step) setHolds(holds []hold) {
	s.Status.Holds, s.Status.HoldDetails, s.Status.WaitingSince = namesOf(holds), nil, nil
	for _, h := range holds {
		s.Status.HoldDetails = append(s.Status.HoldDetails, v1alpha1.HoldDetail{Name: h.name, Why: text.Sentence(h.why), Approvable: h.approvable()})
	}
}

func (s *step) wakeAtFirstEnd(holds []hold) {
	for _, h := range holds {
		s.wakeBy(h.ends)
	}
}

func namesOf(holds []hold) []v1alpha1.Hold {
	var names []v1alpha1.Hold
	for _, h := range holds {
		names = append(names, h.name)
	}
	return names
}
