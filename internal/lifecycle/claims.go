package lifecycle

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// One pod's claims go in these steps. Each is safe to cut short, and the last two follow a fresh read of all that the conditions rest on.
//
//  1. The conditions hold, and the sources are asked once more.
//  2. They still hold, the record says Started, and the volumes are set to Retain.
//  3. They still hold, and the claims are deleted. From the first of those on, the rest follow whatever else has changed.

// claimsGoWithin is how long after they are due a pod's claims may still be there, before a person is told.
const claimsGoWithin = 10 * time.Minute

// listedClasses is nil unless the policy deletes local claims.
func (f *facts) listedClasses() []string { return listedClasses(f.Policy) }

func listedClasses(p *policy.Policy) []string {
	if p == nil || p.Spec.DeleteLocalClaims == nil {
		return nil
	}
	return p.Spec.DeleteLocalClaims.StorageClasses
}

// claimsDueAt is a grace window after the delete, which gives a wrong one time to show.
func (f *facts) claimsDueAt() time.Time {
	if f.Policy == nil {
		return timeOf(f.Status.DeletedAt)
	}
	return timeOf(f.Status.DeletedAt).Add(f.times().GraceWindow)
}

// podsWithClaims returns the PodName of each pod that has claims among the leftovers. A claim with no pod goes under "".
func podsWithClaims(left []v1alpha1.Leftover) []string {
	var pods []string
	for _, leftover := range left {
		pod := leftovers.PodName(leftover)
		if leftover.Kind == v1alpha1.LeftoverClaim && leftover.Volume != nil && !slices.Contains(pods, pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}

// deleteLocalClaims goes through the pods, up to the first whose claims call for a step.
func (s *step) deleteLocalClaims() {
	for _, pod := range podsWithClaims(s.Status.Leftovers) {
		if s.advanceClaims(pod) == waiting {
			return
		}
	}
}

// advanceClaims is done if there is nothing to do for the pod's claims right now.
func (s *step) advanceClaims(pod string) stageResult {
	candidate := leftovers.Candidate{Recorded: leftovers.ClaimsOf(s.Status.Leftovers, pod), Classes: s.listedClasses(), Node: s.Departed}
	stage := candidate.Recorded[0].Deletion
	if stage == v1alpha1.DeletionDone || stage == v1alpha1.DeletionRefused {
		return done
	}
	if stage == v1alpha1.DeletionStarted && s.Replicas[pod] == nil {
		return s.needReplica(pod)
	}
	if stage == v1alpha1.DeletionStarted && s.isPastReturn(pod, candidate.Recorded) {
		return s.finishClaims(pod, candidate.Recorded)
	}

	if candidate.Classes == nil {
		return s.keepClaims(pod, "")
	}
	if objection := s.objectionOnRecord(candidate); objection != "" {
		return s.keepClaims(pod, objection)
	}
	if due := s.claimsDueAt(); s.Now.Before(due) {
		s.wakeBy(due)
		return s.keepClaims(pod, "")
	}
	if s.Replicas[pod] == nil {
		return s.needReplica(pod)
	}
	if objection := s.objectionNow(candidate, s.Replicas[pod]); objection != "" {
		return s.keepClaims(pod, objection)
	}
	return s.checkAndDelete(pod, candidate.Recorded)
}

func (s *step) needReplica(pod string) stageResult {
	s.decision.Replica = pod
	s.need(NeedReplica)
	return waiting
}

// isPastReturn says whether one of the pod's claims is deleted already, or may be.
func (f *facts) isPastReturn(pod string, claims []v1alpha1.Leftover) bool {
	replica := f.Replicas[pod]
	return replica.ClaimsDeleted || replica.Failure != nil || slices.ContainsFunc(claims, replica.IsDeleted)
}

// checkAndDelete takes the claims on from when every condition holds but the sources' last word.
func (s *step) checkAndDelete(pod string, claims []v1alpha1.Leftover) stageResult {
	if !s.hasLastCheck() {
		if !s.Asking {
			s.decision.Ask = &existence.Question{Node: s.Departed, Prior: s.Status.Sources, Deleted: true, Direct: true, SurveySince: s.claimsDueAt()}
		}
		return waiting
	}
	if sighting := s.sightingInLastCheck(); sighting != "" {
		s.markClaims(pod, v1alpha1.DeletionRefused, sighting)
		return done
	}
	if objection := s.objectionToLastCheck(); objection != "" {
		return s.keepClaims(pod, objection)
	}
	s.markClaims(pod, v1alpha1.DeletionStarted, "")
	s.decision.Replica = pod
	s.decision.Action = ActionRetainVolumes
	if s.isRecordedAsStarted(pod) && s.areRetained(pod, claims) {
		s.decision.Action = ActionDeleteClaims
	}
	return waiting
}

// finishClaims deletes the rest of a pod's claims. A pod with a new data volume and an old log volume would be worse off than with neither.
func (s *step) finishClaims(pod string, claims []v1alpha1.Leftover) stageResult {
	replica := s.Replicas[pod]
	switch {
	case replica.ClaimsDeleted:
		s.markClaims(pod, v1alpha1.DeletionDone, "")
		// The next pod's claims get a check of their own.
		s.wakeBy(s.Now.Add(time.Second))
		return waiting
	case replica.Failure != nil:
		s.markClaims(pod, v1alpha1.DeletionStarted, "a read failed: "+replica.Failure.Error())
		return done
	case s.Policy != nil && s.Policy.Mode == v1alpha1.ModeDryRun:
		s.markClaims(pod, v1alpha1.DeletionStarted, s.Policy.DryRunFix)
		return done
	}
	s.markClaims(pod, v1alpha1.DeletionStarted, "")
	s.decision.Replica = pod
	s.decision.Action = ActionRetainVolumes
	if s.areRetained(pod, claims) {
		s.decision.Action = ActionDeleteClaims
	}
	return waiting
}

func (f *facts) isRecordedAsStarted(pod string) bool {
	recorded := leftovers.ClaimsOf(f.Record.Status.Leftovers, pod)
	return len(recorded) > 0 && recorded[0].Deletion == v1alpha1.DeletionStarted
}

// areRetained says whether the API server shows Retain for the volume of each claim that is still there.
func (f *facts) areRetained(pod string, claims []v1alpha1.Leftover) bool {
	replica := f.Replicas[pod]
	return !slices.ContainsFunc(claims, func(claim v1alpha1.Leftover) bool { return !replica.IsDeleted(claim) && !replica.IsRetained(claim) })
}

func (s *step) keepClaims(pod, because string) stageResult {
	s.markClaims(pod, "", because)
	return done
}

// markClaims writes through the list, which must be the step's own.
func (s *step) markClaims(pod string, stage v1alpha1.ClaimDeletion, keptBecause string) {
	keptBecause = text.Clip(text.Line(keptBecause), 400)
	for i := range s.Status.Leftovers {
		claim := &s.Status.Leftovers[i]
		if claim.Kind != v1alpha1.LeftoverClaim || leftovers.PodName(*claim) != pod {
			continue
		}
		claim.Deletion = stage
		// An error that differs only in its request id is not worth a write.
		if !text.SameGist(claim.KeptBecause, keptBecause) {
			claim.KeptBecause = keptBecause
		}
	}
}

// ClaimsThatWouldGo names the claims among a record's leftovers that the policy deletes, as far as the record alone tells.
func ClaimsThatWouldGo(status *v1alpha1.NodeCleanupStatus, p *policy.Policy) []string {
	classes := listedClasses(p)
	if classes == nil || len(status.Leftovers) == 0 {
		return nil
	}
	f := &facts{Status: status}
	if f.objectionToEvidence() != "" || status.MassFailure != nil {
		return nil
	}
	var names []string
	for _, pod := range podsWithClaims(status.Leftovers) {
		candidate := leftovers.Candidate{Recorded: leftovers.ClaimsOf(status.Leftovers, pod), Classes: classes}
		if candidate.Objection() != "" {
			continue
		}
		for _, claim := range candidate.Recorded {
			names = append(names, claim.Namespace+"/"+claim.Name)
		}
	}
	return names
}

// DescribeClaimsThatWouldGo words the result of ClaimsThatWouldGo.
func DescribeClaimsThatWouldGo(claims []string) string {
	return "A grace window after the delete, these claims would go too, one replica at a time and only while another is Ready: " + text.List(claims, 8) + "."
}
