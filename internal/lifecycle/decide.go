package lifecycle

import (
	"bytes"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// step is one run of Decide: the facts, and the decision as it takes shape.
type step struct {
	facts
	decision Decision
}

// Decide says what should become of one Node.
func Decide(snapshot Snapshot) Decision {
	s := &step{facts: facts{Snapshot: snapshot, Status: &v1alpha1.NodeCleanupStatus{}}}
	s.Now = s.Now.Truncate(time.Microsecond)
	if s.Record != nil {
		// A shallow copy: a step replaces slices and pointers, and never writes through them.
		*s.Status = s.Record.Status
		s.approved = s.Record.Spec.ApprovedHolds
	}

	s.decide()
	if s.lacksFact() {
		return Decision{Need: s.decision.Need, Replica: s.decision.Replica}
	}
	s.carryWriteFailure()
	s.decision.HandBackLease = s.leaseBelongsToANode()
	s.decision.Status = s.Status
	return s.decision
}

func (s *step) decide() {
	if s.isDeleted() {
		s.afterDeletion()
		return
	}
	if s.in(v1alpha1.PhaseDeleted) && s.Lease == nil {
		// The cache may lag behind our own delete.
		s.need(NeedLease)
		return
	}
	if s.awaitLeftovers() {
		return
	}
	switch {
	case s.Node.IsReady():
		s.decision.Refuted = refutedKeys(s.Status, s.Node)
		s.dropRecord()
	case s.Policy == nil:
		s.dropRecord()
	case s.Record == nil && s.Now.Before(s.firstCheckAt()):
		// Most Nodes are back within notReadyFor, and are not worth a record.
		s.wakeBy(s.firstCheckAt())
		s.dropRecord()
	default:
		s.suspect()
	}
}

// isDeleted is also true for a Node that we have deleted, and that a finalizer still holds.
func (f *facts) isDeleted() bool {
	if f.Node == nil {
		return true
	}
	return f.Node.Terminating && (f.in(v1alpha1.PhaseDraining) || f.in(v1alpha1.PhaseDeleted))
}

// suspect handles a Node that is NotReady.
func (s *step) suspect() {
	s.dropStaleEvidence()
	s.describeNode()
	if s.Answer != nil {
		s.weighAnswer()
	}
	if s.lacksFact() {
		return
	}
	switch {
	case s.Node.Terminating:
		s.reset(v1alpha1.ReasonFinalizerPending, "Someone else has deleted the Node. "+s.finalizerAdvice())
	case s.confirmed():
		s.judge()
	case s.Status.Confirmations > 0:
		s.confirming()
	default:
		s.askAt(s.nextWatch(), routineCheck)
	}
	if s.lacksFact() {
		return
	}
	s.recordForecast()
	if s.lacksFact() {
		return
	}
	s.askForRetirement()
	s.markShutdown()
	s.noteOutage()
	s.Status.Confirmed = fmt.Sprintf("%d/%d", s.Status.Confirmations, s.confirmationsNeeded())
}

// describeNode brings the parts of the record up to date that no verdict bears on.
func (s *step) describeNode() {
	s.Status.Policy = s.Policy.Name
	s.Status.MassFailure = s.ClusterState.massFailure(s.Node.UID, s.Status.MassFailure, s.Now)
	if s.Status.Manifest == nil || !bytes.Equal(s.Status.Manifest.Raw, s.Node.Manifest) {
		s.Status.Manifest = &runtime.RawExtension{Raw: s.Node.Manifest}
	}
}

// confirming handles a Node whose count has begun, and is not complete. Its message comes with the forecast.
func (s *step) confirming() {
	s.Status.Phase = v1alpha1.PhaseConfirming
	s.Status.Reason = s.decisive().Reason
	s.Status.Drain = nil
	s.Status.Failover = nil
	s.setHolds(nil)
	s.askAt(s.nextCheck(), routineCheck)
}

// reset returns the Node to Watching, with a count of zero and no approvals.
func (s *step) reset(reason v1alpha1.Reason, message string) {
	s.restartCount(reason, message)
	s.Status.GoneSince = nil
	s.Status.Interrupted = nil
	if len(s.approved) > 0 {
		s.decision.VoidApprovals = true
		s.approved = nil
	}
}

// restartCount returns the Node to Watching, with a count of zero.
func (s *step) restartCount(reason v1alpha1.Reason, message string) {
	s.Status.Phase = v1alpha1.PhaseWatching
	s.Status.Reason = reason
	s.Status.Message = message
	s.Status.Evidence = ""
	s.setCount(count{})
	s.setHolds(nil)
	s.clearProgress()
}

// clearProgress ends a drain or a failover in the status.
func (s *step) clearProgress() {
	s.Status.Drain = nil
	s.Status.Failover = nil
	s.Status.LeftBehind = nil
	s.setLeftovers(listedLeftovers{})
}

// say sets the record's message, after the decisive verdict.
func (s *step) say(sentence string) { s.Status.Message = quote(s.decisive()) + " " + sentence }

func (s *step) dropRecord() { s.Status = nil }

// need ends the run, for the engine to read a fact and decide again.
func (s *step) need(need Need) { s.decision.Need = need }

func (s *step) lacksFact() bool { return s.decision.Need != NeedNothing }

// forgetAnswers keeps what the sources have said so far from bearing on what follows.
func (s *step) forgetAnswers() {
	s.Answer = nil
	s.AskedAt = time.Time{}
}
