package lifecycle

import (
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A drain goes on without a mark that the API server has refused for drain.timeout. The webhook that guards Node updates
// may have had its only pod on this very Node, and that pod moves only once the drain gets on.

var markWords = map[v1alpha1.Mark]string{
	v1alpha1.MarkCordon:            "the cordon",
	v1alpha1.MarkOutOfServiceTaint: "the out-of-service taint",
	v1alpha1.MarkShutdownTaint:     "the shutdown taint",
}

// WithoutRefusedMarks follows a refusal of the marks that the decision adds. It returns the status of a drain that goes on
// without them, or nil if they are to be tried again.
func WithoutRefusedMarks(snapshot Snapshot, decision Decision, failure *v1alpha1.WriteFailure, now time.Time) *v1alpha1.NodeCleanupStatus {
	s := &step{facts: facts{Snapshot: snapshot, Status: decision.Status}, decision: decision}
	// A stalled drain has no place under the rate limit.
	if !s.in(v1alpha1.PhaseDraining) || decision.Stalled || s.Node == nil {
		return nil
	}
	if now.Before(s.marksDeadline(failure)) {
		return nil
	}

	var refused []v1alpha1.RefusedMark
	for _, mark := range s.missingMarks() {
		refused = append(refused, v1alpha1.RefusedMark{Mark: mark, Message: text.Clip(failure.Message, 300)})
	}
	if len(refused) == 0 {
		return nil
	}

	s.Status = decision.Status.DeepCopy()
	s.Status.Drain.LeftOut = append(s.Status.Drain.LeftOut, refused...)
	if s.isLeftOut(v1alpha1.MarkOutOfServiceTaint) {
		s.Status.Drain.VolumesReleasedAt = nil
	}
	s.Status.LeftBehind = listLeftBehind(s.Status.Drain.LeftOut, s.Status.LeftBehind)
	s.Status.WriteFailure = nil
	s.Status.Reason = s.decisive().Reason
	s.say("The drain goes on without " + strings.Join(describeRefused(refused), "; ") + ".")
	return s.Status
}

// missingMarks lists the marks that the decision wants, and the Node lacks.
func (s *step) missingMarks() []v1alpha1.Mark {
	var missing []v1alpha1.Mark
	if s.decision.Marks.Cordon && !s.Node.Cordoned && !s.isLeftOut(v1alpha1.MarkCordon) {
		missing = append(missing, v1alpha1.MarkCordon)
	}
	if s.decision.Marks.OutOfService && !s.Node.IsOutOfService() {
		missing = append(missing, v1alpha1.MarkOutOfServiceTaint)
	}
	if s.decision.Marks.Shutdown && !s.Node.ShutDown {
		missing = append(missing, v1alpha1.MarkShutdownTaint)
	}
	return missing
}

func describeRefused(marks []v1alpha1.RefusedMark) []string {
	var lines []string
	for _, refused := range marks {
		lines = append(lines, markWords[refused.Mark]+", which the API server refused ("+refused.Message+")")
	}
	return lines
}

// GoesOnWithoutCordon says whether the status is that of a drain which has given its cordon up.
func GoesOnWithoutCordon(status *v1alpha1.NodeCleanupStatus) bool {
	return status != nil && isLeftOut(status, v1alpha1.MarkCordon)
}

// marksDeadline is when a drain gives up marks that have been refused since that failure began.
func (f *facts) marksDeadline(failure *v1alpha1.WriteFailure) time.Time {
	return latest(failure.Since.Time, f.Status.Drain.StartedAt.Time).Add(f.Policy.DrainTimeout)
}

// retryMarksAtDeadline has a stalled drain try its marks again when their time is up, however slow its checks have become.
func (s *step) retryMarksAtDeadline() {
	failure := s.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteMarks {
		return
	}
	deadline := s.marksDeadline(failure)
	if s.lastAsked().Before(deadline) {
		s.askAt(deadline, s.checkDuringDrain())
	}
}

// dropLeftOutShutdownTaint keeps a drain from asking again for the one mark that it does not choose itself.
func (s *step) dropLeftOutShutdownTaint() {
	if s.Node != nil && s.isLeftOut(v1alpha1.MarkShutdownTaint) {
		s.decision.Marks.Shutdown = s.decision.Marks.Shutdown && s.Node.Marks.Shutdown
	}
}

func (f *facts) isLeftOut(mark v1alpha1.Mark) bool { return isLeftOut(f.Status, mark) }

func isLeftOut(status *v1alpha1.NodeCleanupStatus, mark v1alpha1.Mark) bool {
	if status.Phase != v1alpha1.PhaseDraining || status.Drain == nil {
		return false
	}
	return slices.ContainsFunc(status.Drain.LeftOut, func(refused v1alpha1.RefusedMark) bool { return refused.Mark == mark })
}
