package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// weighAnswer adds a Gone to the count. Anything else resets it.
func (s *step) weighAnswer() {
	before, wasConfirmed := *s.Status, s.confirmed()
	if len(s.Answer.RuledOut) > 0 && s.Lease == nil {
		s.Need = NeedLease
		return
	}
	answer := *s.Answer
	answer.Sources = steady(answer.Sources, before.Sources)
	history := existence.LeaseStoodStill
	if s.Lease != nil && s.Lease.MayBeRenewedAfter(s.Node.Transition) {
		history = existence.LeaseRenewedSinceSilence
	}
	verdicts := existence.Combine(answer, s.Policy.Rules(), history)
	decisive := existence.Decisive(verdicts)
	s.Status.Sources = verdicts
	if before.Verdict != decisive.Verdict {
		s.Status.Verdict, s.Status.VerdictSince = decisive.Verdict, stamp(s.Answer.At)
	}

	gone, accused := decisive.Verdict == v1alpha1.VerdictGone, len(goneKeys(s.Status)) > 0
	if !gone && !accused {
		s.Status.LeaseRenewTime = nil
	} else if gone || before.LeaseRenewTime == nil && len(goneKeys(&before)) == 0 {
		if s.Lease == nil {
			s.Need = NeedLease
			return
		}
		if s.noteLease(); leaseRenews(*s.Lease, &before, s.Now) {
			s.veto(&before)
			return
		}
	}
	if s.askedEarly() {
		s.backToUsualTimes(decisive)
		return
	}
	if !gone {
		if interrupts(decisive) {
			s.interrupt(&before, decisive)
		} else {
			s.reset(decisive.Reason, s.watchingMessage(decisive))
		}
		if decisive.Reason == v1alpha1.ReasonAwaitingTimeout && slices.ContainsFunc(verdicts, isTimingAbsence) {
			// Absence must be observed, so a gap in the checks has to show.
			s.Status.LastGoneAt = stamp(s.Answer.At)
		}
		return
	}

	if s.startsOver(&before, verdicts, wasConfirmed) {
		s.reset(decisive.Reason, "")
	} else if s.distrusted(before.Sources) && !s.distrusted(verdicts) {
		// Verdicts from a source that could not see say nothing of what it sees now.
		goneSince := s.Status.GoneSince
		s.reset(decisive.Reason, "")
		s.Status.GoneSince = goneSince
	}
	status, at := s.Status, s.Answer.At
	status.Evidence = decisive.Evidence
	switch {
	case status.Confirmations == 0:
		status.Confirmations, status.FirstGoneAt, status.LastGoneAt = 1, stamp(at), stamp(at)
	case s.in(v1alpha1.PhaseFailedOver) && !s.Answer.Direct && at.Before(s.nextCheck()):
		// The watch for the machine's start is not worth a write each time.
	case s.confirmed():
		status.LastGoneAt = stamp(latest(at, status.LastGoneAt.Time))
	case !at.Before(status.LastGoneAt.Add(s.times().Interval)):
		status.Confirmations, status.LastGoneAt = min(status.Confirmations+1, s.Policy.Spec.Confirmations), stamp(at)
	}
	if status.GoneSince == nil && !s.distrusted(verdicts) {
		status.GoneSince = status.FirstGoneAt
	}
}

// startsOver says whether a Gone is of another sort than those that were counted so far.
func (s *step) startsOver(before *v1alpha1.NodeCleanupStatus, now []v1alpha1.SourceVerdict, wasConfirmed bool) bool {
	if before.Interrupted != nil && before.Confirmations == 0 {
		return before.Interrupted.Reason != existence.Decisive(now).Reason
	}
	if isSuperseded(before.Sources) && !isSuperseded(now) {
		return true
	}
	if s.callsForFailover(existence.Decisive(before.Sources)) != s.failsOver() {
		// An approval of a failover is none of a delete.
		return true
	}
	wasFast := s.onFastTrack(before.Sources)
	return wasFast != s.onFastTrack(now) && (wasFast || !wasConfirmed)
}

func isSuperseded(verdicts []v1alpha1.SourceVerdict) bool {
	return slices.ContainsFunc(verdicts, func(v v1alpha1.SourceVerdict) bool { return v.Reason == v1alpha1.ReasonSuperseded })
}

func isTimingAbsence(verdict v1alpha1.SourceVerdict) bool { return verdict.MissingSince != nil }

// leaseRenews says whether the kubelet shows life, by its Lease and the record from before that was read.
func leaseRenews(lease nodes.Lease, before *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	if leaseChanged(lease, before) {
		return true
	}
	// A Lease that we have seen stand still for a whole term is silent, even once our clock reaches the time that a fast one put in it.
	stoodStill := before.FirstGoneAt != nil && now.Sub(before.FirstGoneAt.Time) > lease.Term()
	return !stoodStill && lease.Recent(now)
}

func leaseChanged(lease nodes.Lease, before *v1alpha1.NodeCleanupStatus) bool {
	// A Lease that was missing after a Gone, and is there now, has changed too.
	watched := before.LeaseRenewTime != nil || before.Confirmations > 0
	return watched && lease.ChangedSince(timeOf(before.LeaseRenewTime))
}

func (s *step) noteLease() {
	if !s.Lease.RenewTime.IsZero() {
		s.Status.LeaseRenewTime = stamp(s.Lease.RenewTime)
	}
}

// veto resets the count, as the Lease is being renewed. A renewal that followed a Gone refutes it.
func (s *step) veto(before *v1alpha1.NodeCleanupStatus) {
	if leaseChanged(*s.Lease, before) {
		s.Refuted = refutedKeys(before, s.Node)
	}
	s.reset(v1alpha1.ReasonLeaseRenewing, fmt.Sprintf("The kubelet renews its Lease, which overrules every source. %s%s",
		quote(existence.Decisive(s.Status.Sources)), s.optOutNote()))
}

// distrusted says whether a doubt about those verdicts would hold the Node.
func (s *step) distrusted(verdicts []v1alpha1.SourceVerdict) bool {
	return slices.ContainsFunc(existence.Doubts(verdicts), func(doubt v1alpha1.Doubt) bool {
		hold := s.holdFor(doubt)
		return hold != "" && !slices.Contains(s.approved, hold)
	})
}

// steady keeps the last wording of an error that differs only in request ids and the like, so that it is not written again.
func steady(verdicts, before []v1alpha1.SourceVerdict) []v1alpha1.SourceVerdict {
	verdicts = slices.Clone(verdicts)
	for i, verdict := range verdicts {
		if i < len(before) && verdict.Reason == v1alpha1.ReasonSourceUnknown && text.SameGist(verdict.Message, before[i].Message) {
			verdicts[i].Message = before[i].Message
		}
	}
	return verdicts
}

func (s *step) watchingMessage(decisive existence.Conclusion) string {
	name, advice := s.Node.Name, ""
	switch decisive.Reason {
	case v1alpha1.ReasonNoSource:
		return fmt.Sprintf("No source of the policy %s owns this Node (providerID %q). %s%s",
			s.Policy.Name, text.Clip(s.Node.ProviderID, 200), s.NoSourceFix(s.Node), s.optOutNote())
	case v1alpha1.ReasonMachineRunning, v1alpha1.ReasonLeaseRenewing:
		advice = "The Node is kept. Look at its kubelet and its network."
	case v1alpha1.ReasonMachineExists:
		advice = "The Node is kept for as long as the machine exists."
	case v1alpha1.ReasonMachineStopped:
		advice = "The Node is kept until the machine is started or destroyed."
	case v1alpha1.ReasonAwaitingTimeout:
		advice = "The count starts then."
	case v1alpha1.ReasonStaleProviderID:
		advice = "Its providerID names a machine that was replaced. Run: " + existence.AnnotateCommand(name, "")
	case v1alpha1.ReasonVerdictRefuted:
		advice = "That verdict does not count until the machine is found running."
	default:
		advice = "The Node is kept until the source can tell."
	}
	return quote(decisive) + " " + advice + s.optOutNote()
}

// optOutNote reports an opt-out that would otherwise show only once the Node is held.
func (s *step) optOutNote() string {
	if s.Node.OptOut.Unreadable == "" {
		return ""
	}
	return " The Node is opted out, because " + text.Sentence(s.Node.OptOut.Unreadable)
}
