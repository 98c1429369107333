package lifecycle

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// dropStaleEvidence starts over if the count no longer speaks of this machine, these sources or this outage.
func (s *step) dropStaleEvidence() {
	reason, cause := s.whyEvidenceIsStale()
	if cause == "" {
		return
	}
	if !s.in("") {
		cause += " Earlier answers no longer count, and the sources are asked again."
	}
	if s.in(v1alpha1.PhaseDeleted) || s.in(v1alpha1.PhaseRestored) {
		*s.Status = v1alpha1.NodeCleanupStatus{}
	}
	s.reset(reason, cause)
	s.forgetEarlierOutage()
	s.forgetAbsences()
	s.forgetRetirement()
	s.Status.Basis = BasisOf(s.Node, s.Policy.SourcesDigest)
	s.Status.NotReadySince = stamp(s.Node.Since)
	s.Status.Verdict = ""
	s.Status.VerdictSince = nil
	s.clearForecast()
	// An answer from before the change must not start the new count.
	s.forgetAnswers()
}

// whyEvidenceIsStale returns an empty cause if the evidence stands.
func (f *facts) whyEvidenceIsStale() (_ v1alpha1.Reason, cause string) {
	switch {
	case f.in(""):
		return v1alpha1.ReasonNotAskedYet, "The Node is NotReady, and its sources are being asked."
	case f.in(v1alpha1.PhaseDeleted), f.in(v1alpha1.PhaseRestored):
		return v1alpha1.ReasonNotAskedYet, "The Node exists, although it was recorded as deleted."
	case Replaced(f.Status, f.Node):
		return v1alpha1.ReasonMachineReplaced, "Another machine has taken the Node over."
	}
	if cause := changeOfBasis(f.Status.Basis, BasisOf(f.Node, f.Policy.SourcesDigest)); cause != "" {
		return v1alpha1.ReasonNotAskedYet, cause
	}
	return v1alpha1.ReasonNotAskedYet, f.changeOfCircumstances()
}

func changeOfBasis(was, is v1alpha1.Basis) string {
	switch {
	case was.SystemUUID != is.SystemUUID:
		return "The Node's systemUUID changed."
	case was.BootID != is.BootID:
		return "The Node's machine has booted again."
	case was.ProviderID != is.ProviderID:
		return "The Node's providerID changed."
	case was.Sources != is.Sources:
		return "The policy's sources changed."
	}
	return ""
}

func (f *facts) changeOfCircumstances() string {
	status := f.Status
	switch {
	case status.Policy != "" && status.Policy != f.Policy.Name:
		return "Another policy governs the Node now."
	case status.Failover != nil && status.Failover.ReturnedAt != nil:
		return "The machine runs again."
	case f.in(v1alpha1.PhaseFailedOver) && !f.failsOver():
		return "The policy no longer has stoppedMachines: Failover."
	case status.Confirmations > 0 && f.hasWeighedRetirement() && f.retirement() == nil:
		return "The retirement no longer counts."
	case status.Confirmations > 0 && f.Now.Before(f.firstCheckAt()):
		return "The policy's notReadyFor was raised."
	case !timeOf(status.NotReadySince).Equal(f.Node.Since):
		return "The Node's Ready condition changed."
	case f.evidenceExpired():
		return "A check was overdue by a whole grace window, so the evidence has expired."
	}
	return ""
}

func (f *facts) evidenceExpired() bool {
	if f.Status.LastGoneAt == nil {
		return false
	}
	if f.Answer != nil {
		return f.Answer.At.After(f.evidenceExpiresAt())
	}
	// A question that is under way was put in time.
	return !f.Asking && f.Now.After(f.evidenceExpiresAt())
}

// Replaced says whether another machine has taken the Node over since that status was written. A new bootID alone may be a mere reboot.
func Replaced(status *v1alpha1.NodeCleanupStatus, node *nodes.Node) bool {
	return status.Basis.SystemUUID != "" && status.Basis.SystemUUID != node.SystemUUID
}

// BasisOf returns what a count for that Node rests on.
func BasisOf(node *nodes.Node, sourcesDigest string) v1alpha1.Basis {
	return v1alpha1.Basis{BootID: node.BootID, SystemUUID: node.SystemUUID, ProviderID: node.ProviderID, Sources: sourcesDigest}
}

// forgetRetirement has a retirement weighed anew. The verdicts must be the step's own copy.
func (s *step) forgetRetirement() {
	s.Status.Sources = slices.DeleteFunc(s.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.Source == existence.FromRetirement })
}

// forgetAbsences has each source's absentFor start again. The verdicts must be the step's own copy.
func (s *step) forgetAbsences() {
	for i := range s.Status.Sources {
		s.Status.Sources[i].MissingSince = nil
	}
}
