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

// A kubelet that renews its Lease is alive, whatever the sources say.

// mustCheckLease says whether the answer, whose verdicts are in the status by now, calls for a look at the Lease.
func (f *facts) mustCheckLease(before *facts) bool {
	if f.decisive().Outcome.IsGone() {
		return true
	}
	// One kind of source may say Gone while another keeps the Node. A later renewal refutes that Gone, so a first reading is needed.
	newlyAccused := f.hasRefutableVerdict() && !before.hasRefutableVerdict()
	return newlyAccused && before.Status.LeaseRenewTime == nil
}

// hasRefutableVerdict says whether a source has called the machine gone in this outage.
func (f *facts) hasRefutableVerdict() bool {
	return slices.ContainsFunc(f.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.GoneKey != "" })
}

func (f *facts) leaseHistory() existence.LeaseHistory {
	if f.Lease != nil && f.Lease.MayBeRenewedAfter(f.Node.Transition) {
		return existence.LeaseRenewedSinceSilence
	}
	return existence.LeaseStoodStill
}

// leaseIsSilent records the Lease, and vetoes the count on a sign of life. It is also false if the Lease has yet to be read.
func (s *step) leaseIsSilent(before *facts) bool {
	if s.Lease == nil {
		s.need(NeedLease)
		return false
	}
	s.noteLease()
	return !s.vetoes(before.Status)
}

// vetoes resets the count if the kubelet, or another agent on the host, shows life. It says whether it has.
func (s *step) vetoes(before *v1alpha1.NodeCleanupStatus) bool {
	if leaseRenews(*s.Lease, before, s.Now) {
		if leaseChanged(*s.Lease, before) {
			s.decision.Refuted = refutedKeys(before, s.Node)
		}
		s.noteLease()
		s.veto(existence.Renewing.Reason(), "The kubelet renews its Lease")
		return true
	}
	if s.Node.ShowsLife(s.Now) {
		sign := s.Node.SignOfLife
		if before.Verdict == v1alpha1.VerdictGone && sign.SeenAt.After(timeOf(before.VerdictSince)) {
			s.decision.Refuted = refutedKeys(before, s.Node)
		}
		condition := text.Clip(string(sign.Condition), 64)
		s.veto(v1alpha1.ReasonAgentReporting, fmt.Sprintf("The kubelet is silent, but an agent still reports the condition %q", condition))
		return true
	}
	return false
}

// isVetoed says whether the record gives a sign of life as its reason.
func (f *facts) isVetoed() bool {
	return f.isKeptFor(existence.Renewing) || f.Status.Reason == v1alpha1.ReasonAgentReporting
}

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

func (s *step) veto(reason v1alpha1.Reason, signOfLife string) {
	sources := quote(s.decisive())
	s.voidRetirement()
	s.reset(reason, signOfLife+", which overrules every source. "+sources+s.retirementNote()+s.optOutNote())
}
