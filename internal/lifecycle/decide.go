package lifecycle

import (
	"bytes"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// step is one run of Decide: the snapshot, and the decision as it takes shape.
type step struct {
	Snapshot
	Decision
	approved []v1alpha1.Hold
}

// Decide says what should become of one Node.
func Decide(snapshot Snapshot) Decision {
	s := &step{Snapshot: snapshot}
	s.Now = s.Now.Truncate(time.Microsecond)
	s.Status = &v1alpha1.NodeCleanupStatus{}
	if s.Record != nil {
		// A shallow copy: the steps replace slices and pointers, and never write through them.
		*s.Status = s.Record.Status
		s.approved = s.Record.Spec.ApprovedHolds
	}

	switch {
	case s.Node == nil, s.Node.Terminating && (s.in(v1alpha1.PhaseDraining) || s.in(v1alpha1.PhaseDeleted)):
		s.afterDeletion()
	case s.in(v1alpha1.PhaseDeleted) && s.Lease == nil:
		// The cache may lag behind our own delete.
		s.Need = NeedLease
	case s.awaitsLeftovers():
	case s.Node.IsReady():
		s.Refuted = refutedKeys(s.Status, s.Node)
		s.Status = nil
	case s.Policy == nil:
		s.Status = nil
	case s.Record == nil && s.Now.Before(s.firstCheckAt()):
		s.Status, s.WakeAt = nil, s.firstCheckAt()
	default:
		s.suspect()
	}
	if s.Need != NeedNothing {
		return Decision{Need: s.Need}
	}
	s.carryWriteFailure()
	return s.Decision
}

// suspect handles a Node that is NotReady.
func (s *step) suspect() {
	s.dropStaleEvidence()
	s.describeNode()
	if s.Answer != nil {
		s.weighAnswer()
	}
	switch {
	case s.Need != NeedNothing:
		return
	case s.Node.Terminating:
		s.reset(v1alpha1.ReasonFinalizerPending, "Someone else has deleted the Node. "+s.finalizerAdvice())
	case s.confirmed():
		s.judge()
	case s.Status.Confirmations > 0:
		s.confirming()
	default:
		s.scheduleWatch()
	}
	s.markShutdown()
	s.noteOutage()
	s.Status.Confirmed = fmt.Sprintf("%d/%d", s.Status.Confirmations, s.Policy.Spec.Confirmations)
}

// describeNode brings the parts of the record up to date that no verdict bears on.
func (s *step) describeNode() {
	s.Status.Policy = s.Policy.Name
	s.Status.MassFailure = s.ClusterState.massFailure(s.Node.UID, s.Status.MassFailure, s.Now)
	if s.Status.Manifest == nil || !bytes.Equal(s.Status.Manifest.Raw, s.Node.Manifest) {
		s.Status.Manifest = &runtime.RawExtension{Raw: s.Node.Manifest}
	}
}

// dropStaleEvidence starts over if the count no longer speaks of this machine, these sources or this outage.
func (s *step) dropStaleEvidence() {
	basis := BasisOf(s.Node, s.Policy.SourcesDigest)
	reason, cause := v1alpha1.ReasonNotAskedYet, ""
	switch was := s.Status.Basis; {
	case s.in(""):
		cause = "The Node is NotReady."
	case s.in(v1alpha1.PhaseDeleted), s.in(v1alpha1.PhaseRestored):
		*s.Status = v1alpha1.NodeCleanupStatus{}
		cause = "The Node exists, although it was recorded as deleted."
	case Replaced(s.Status, s.Node):
		reason, cause = v1alpha1.ReasonMachineReplaced, "Another machine has taken the Node over."
	case was.SystemUUID != basis.SystemUUID:
		cause = "The Node's systemUUID changed."
	case was.BootID != basis.BootID:
		cause = "The Node's bootID changed."
	case was.ProviderID != basis.ProviderID:
		cause = "The Node's providerID changed."
	case was.Sources != basis.Sources:
		cause = "The policy's sources changed."
	case s.Status.Policy != "" && s.Status.Policy != s.Policy.Name:
		cause = "Another policy governs the Node now."
	case s.Status.Failover != nil && s.Status.Failover.ReturnedAt != nil:
		cause = "The machine runs again."
	case s.in(v1alpha1.PhaseFailedOver) && !s.failsOver():
		cause = "The policy no longer has stoppedMachines: Failover."
	case s.Status.Confirmations > 0 && s.Now.Before(s.firstCheckAt()):
		cause = "The policy's notReadyFor was raised."
	case !timeOf(s.Status.NotReadySince).Equal(s.Node.Since):
		cause = "The Node's Ready condition changed."
	case s.evidenceExpired():
		cause = "A check was overdue by a whole grace window, so the evidence has expired."
	default:
		return
	}
	s.reset(reason, cause+" The count starts from zero.")
	s.forgetEarlierOutage()
	s.Status.Basis, s.Status.NotReadySince = basis, stamp(s.Node.Since)
	s.Status.Verdict, s.Status.VerdictSince = "", nil
	for i := range s.Status.Sources {
		s.Status.Sources[i].MissingSince = nil
	}
	// An answer from before the change must not start the new count.
	s.Answer, s.AskedAt = nil, time.Time{}
}

// Replaced says whether another machine has taken the Node over since that status was
// written: it has another systemUUID, or it has booted although it was said to be gone.
func Replaced(status *v1alpha1.NodeCleanupStatus, node *nodes.Node) bool {
	was, gone := status.Basis, status.Confirmations > 0 && existence.Decisive(status.Sources).Reason != v1alpha1.ReasonMachinePoweredOff
	return was.SystemUUID != "" && was.SystemUUID != node.SystemUUID || gone && was.BootID != "" && was.BootID != node.BootID
}

// BasisOf returns what a count for that Node rests on.
func BasisOf(node *nodes.Node, sourcesDigest string) v1alpha1.Basis {
	return v1alpha1.Basis{BootID: node.BootID, SystemUUID: node.SystemUUID, ProviderID: node.ProviderID, Sources: sourcesDigest}
}

func (s *step) evidenceExpired() bool {
	if s.Status.LastGoneAt == nil || s.Asking && s.Answer == nil {
		return false
	}
	checkedAt := s.Now
	if s.Answer != nil {
		checkedAt = s.Answer.At
	}
	return checkedAt.After(s.nextCheck().Add(s.Policy.GraceWindow))
}

// reset returns the Node to Watching, with a count of zero and no approvals.
func (s *step) reset(reason v1alpha1.Reason, message string) {
	s.restartCount(reason, message)
	s.Status.GoneSince = nil
	s.Status.Interrupted = nil
	s.VoidApprovals = s.VoidApprovals || len(s.approved) > 0
	s.approved = nil
}

// restartCount returns the Node to Watching, with a count of zero.
func (s *step) restartCount(reason v1alpha1.Reason, message string) {
	status := s.Status
	status.Phase, status.Reason, status.Message = v1alpha1.PhaseWatching, reason, message
	status.Confirmations, status.Evidence = 0, ""
	s.setHolds(nil)
	s.setEarliest(nil)
	status.FirstGoneAt, status.LastGoneAt = nil, nil
	status.Drain, status.Failover, status.LeftBehind = nil, nil, nil
}

func (s *step) confirmed() bool {
	status := s.Status
	return status.Confirmations >= s.Policy.Spec.Confirmations && timeOf(status.LastGoneAt).Sub(timeOf(status.FirstGoneAt)) >= s.times().GraceWindow
}

func (s *step) confirming() {
	status, decisive := s.Status, existence.Decisive(s.Status.Sources)
	left := max(1, s.Policy.Spec.Confirmations-status.Confirmations)
	completeAt := latest(status.LastGoneAt.Add(time.Duration(left)*s.times().Interval), status.FirstGoneAt.Add(s.times().GraceWindow))

	s.setHolds(nil)
	status.Phase, status.Reason, status.Drain, status.Failover = v1alpha1.PhaseConfirming, decisive.Reason, nil, nil
	status.Message = fmt.Sprintf("%s Nothing is touched unless that is still so at %s.", quote(decisive), text.Time(completeAt))
	s.setEarliest(stamp(completeAt))
	s.askAt(s.nextCheck(), false)
}

// setEarliest records the soonest time for what the count leads to.
func (s *step) setEarliest(at *metav1.MicroTime) {
	if s.Status.EarliestDeletion, s.Status.EarliestFailover = at, nil; at != nil && s.failsOver() {
		s.Status.EarliestDeletion, s.Status.EarliestFailover = nil, at
	}
}

// markShutdown does for a stopped machine what a cloud controller manager would.
func (s *step) markShutdown() {
	mayWrite := s.Policy.Mode == v1alpha1.ModeAutomatic && len(s.Rivals) == 0 && !s.Node.OptOut.Active(s.Now)
	stopped := s.Status.Reason == v1alpha1.ReasonMachineStopped || existence.Decisive(s.Status.Sources).Reason == v1alpha1.ReasonMachinePoweredOff
	switch {
	case !mayWrite || s.Status.Reason == v1alpha1.ReasonLeaseRenewing:
	case s.Node.Marks.Shutdown:
		// A kubelet that reports is back, even if its Node is not Ready.
		s.Marks.Shutdown = stopped || s.Node.Health != nodes.Unhealthy
	case !stopped || s.Answer == nil || s.Node.ShutDown || s.askedEarly():
	case s.Lease == nil:
		s.Need = NeedLease
	default:
		s.Marks.Shutdown = !s.Lease.Recent(s.Now)
	}
}

func (s *step) in(phase v1alpha1.Phase) bool { return s.Status.Phase == phase }

func (s *step) firstCheckAt() time.Time { return s.Node.Since.Add(s.times().NotReadyFor) }

func (s *step) wakeBy(at time.Time) {
	if !at.IsZero() && (s.WakeAt.IsZero() || at.Before(s.WakeAt)) {
		s.WakeAt = at
	}
}

func goneKeys(status *v1alpha1.NodeCleanupStatus) []string {
	var keys []string
	for _, source := range status.Sources {
		if source.GoneKey != "" {
			keys = append(keys, source.GoneKey)
		}
	}
	return keys
}

func quote(verdict existence.Conclusion) string {
	return verdict.Source + ": " + text.Sentence(verdict.Message)
}

func stamp(t time.Time) *metav1.MicroTime { return &metav1.MicroTime{Time: t} }

func timeOf(t *metav1.MicroTime) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.Time
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earliest(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
