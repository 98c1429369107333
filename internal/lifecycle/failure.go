package lifecycle

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// WithWriteFailure returns the status with that failure in it. A drain or a failover then says that it has stalled, and claims no progress.
func WithWriteFailure(status v1alpha1.NodeCleanupStatus, failure *v1alpha1.WriteFailure) *v1alpha1.NodeCleanupStatus {
	status.WriteFailure = failure
	if failure != nil && (status.Phase == v1alpha1.PhaseDraining || status.Phase == v1alpha1.PhaseFailedOver) {
		status.Reason = v1alpha1.ReasonWriteFailed
		status.Message = quote(existence.Decisive(status.Sources)) + " The Node is kept, as a write keeps failing: " +
			text.Sentence(failure.Message) + " It is tried again, less and less often."
	}
	return &status
}

// carryWriteFailure keeps a recorded failure for as long as its write is wanted. The engine clears it when the write succeeds.
func (s *step) carryWriteFailure() {
	if s.Status == nil || s.Status.WriteFailure == nil {
		return
	}
	// Outside a drain, only a fresh answer sets off a write to the Node.
	wanted := s.in(v1alpha1.PhaseDraining) || s.in(v1alpha1.PhaseFailedOver) && !s.Node.IsOutOfService() || !s.hasFreshAnswer() || s.Action != ActionNone || s.Node != nil && s.Marks != s.Node.Marks
	if wanted && s.in(s.Record.Status.Phase) {
		s.Status = WithWriteFailure(*s.Status, s.Status.WriteFailure)
	} else {
		s.Status.WriteFailure = nil
	}
}

// stalled says whether a drain must wait to try its failed write again. That takes a new answer, and a place under the rate limit.
func (s *step) stalled() bool {
	if s.Status.WriteFailure == nil || s.Record.Status.Phase != v1alpha1.PhaseDraining {
		return false
	}
	return s.Answer == nil || s.limitUsedUp().why != "" && !slices.Contains(s.approved, v1alpha1.HoldRateLimited)
}
