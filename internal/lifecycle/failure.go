package lifecycle

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// WithWriteFailure returns the status with that failure in it. A step that the failure stops says so, and claims no progress.
func WithWriteFailure(status v1alpha1.NodeCleanupStatus, failure *v1alpha1.WriteFailure) *v1alpha1.NodeCleanupStatus {
	status.WriteFailure = failure
	if failure == nil || !stopsPhase(failure.Write, status.Phase) {
		return &status
	}
	status.Reason = failure.Write.Reason()
	if failure.Write == v1alpha1.WriteRead {
		status.Message = "The Node is kept, as a read keeps failing: " + text.Sentence(failure.Message) + " It is tried again."
	} else {
		status.Message = quote(existence.Decisive(status.Sources)) + " The Node is kept, as a write keeps failing: " +
			text.Sentence(failure.Message) + " It is tried again, less and less often."
	}
	return &status
}

// stopsPhase says whether such a failure is what keeps a Node in that phase. A held Node's message stays that of its holds.
func stopsPhase(write v1alpha1.Write, phase v1alpha1.Phase) bool {
	switch phase {
	case v1alpha1.PhaseDraining, v1alpha1.PhaseFailedOver:
		return true
	case v1alpha1.PhaseWatching, v1alpha1.PhaseConfirming:
		// No verdict counts without a read of the Lease.
		return write == v1alpha1.WriteRead
	}
	return false
}

// carryWriteFailure keeps a recorded failure for as long as its write is wanted. The engine clears it when the write succeeds.
func (s *step) carryWriteFailure() {
	if s.Status == nil {
		return
	}
	s.dropLeftOutShutdownTaint()
	failure := s.Status.WriteFailure
	if failure == nil {
		return
	}
	if s.failureStands(failure) {
		s.Status = WithWriteFailure(*s.Status, failure)
	} else {
		s.Status.WriteFailure = nil
	}
}

func (s *step) failureStands(failure *v1alpha1.WriteFailure) bool {
	if failure.Write == v1alpha1.WriteRead {
		return !s.hasMadeAllReads()
	}
	return s.in(s.Record.Status.Phase) && s.writeIsStillWanted()
}

func (s *step) writeIsStillWanted() bool {
	if s.in(v1alpha1.PhaseDraining) || s.decision.Action != ActionNone {
		return true
	}
	if s.Node == nil {
		// Claims are deleted only on a fresh answer.
		return s.Asking || s.decision.Ask != nil
	}
	if s.in(v1alpha1.PhaseFailedOver) && !s.Node.IsOutOfService() {
		return true
	}
	// Outside a drain, only a fresh answer sets off a write to the Node.
	if !s.hasFreshAnswer() {
		return true
	}
	return s.decision.Marks != s.Node.Marks
}

// hasMadeAllReads says whether this decision took every read that the Node's next step needs. One that only waits skips some.
func (s *step) hasMadeAllReads() bool {
	if s.Node == nil || s.Node.IsReady() || s.Node.Terminating {
		return true
	}
	switch s.Status.Phase {
	case v1alpha1.PhaseWatching:
		return s.Answer != nil
	case v1alpha1.PhaseConfirming, v1alpha1.PhaseHeld, v1alpha1.PhaseFailedOver:
		return s.hasFreshAnswer()
	case v1alpha1.PhaseDraining:
		return s.Answer != nil && !s.decision.Stalled
	}
	return true
}

// stalled says whether a drain must wait to try its failed write again. That takes a new answer, and a place under the rate limit.
func (f *facts) stalled() bool {
	if f.Status.WriteFailure == nil || f.Record.Status.Phase != v1alpha1.PhaseDraining {
		return false
	}
	if f.Answer == nil {
		return true
	}
	return f.limitUsedUp().why != "" && !f.isApproved(v1alpha1.HoldRateLimited)
}
