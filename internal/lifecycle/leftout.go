package lifecycle

import (
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// A drain goes on without a mark that the API server has refused for drain.timeout. The webhook that guards Node updates
// may have had its only pod on this very Node, and that pod moves only once the drain gets on.
// The drain remembers such a mark by its line in status.leftBehind, which begins with one of these.
const (
	cordonLeftOut       = "the cordon, which the API server refused"
	outOfServiceLeftOut = "the out-of-service taint, which the API server refused"
	shutdownLeftOut     = "the shutdown taint, which the API server refused"
)

// WithoutRefusedMarks follows a refusal of the marks that the decision adds. It returns the status of a drain that goes on
// without them, or nil if they are to be tried again.
func WithoutRefusedMarks(snapshot Snapshot, decision Decision, failure *v1alpha1.WriteFailure, now time.Time) *v1alpha1.NodeCleanupStatus {
	s := &step{Snapshot: snapshot, Decision: decision}
	// A stalled drain has no place under the rate limit.
	if !s.in(v1alpha1.PhaseDraining) || s.Stalled || s.Node == nil {
		return nil
	}
	if now.Before(s.marksDeadline(failure)) {
		return nil
	}

	s.Status = new(*decision.Status)
	s.Status.Drain = new(*decision.Status.Drain)
	var lines []string
	words := " (" + text.Clip(failure.Message, 300) + ")"
	if s.Marks.Cordon && !s.Node.Cordoned && !s.isLeftOut(cordonLeftOut) {
		lines = append(lines, cordonLeftOut+words)
	}
	if s.Marks.OutOfService && !s.Node.IsOutOfService() {
		lines = append(lines, outOfServiceLeftOut+words)
		s.Status.Drain.VolumesReleasedAt = nil
	}
	if s.Marks.Shutdown && !s.Node.ShutDown {
		lines = append(lines, shutdownLeftOut+words)
	}
	if len(lines) == 0 {
		return nil
	}
	s.Status.LeftBehind = slices.Concat(s.Status.LeftBehind, lines)
	s.leaveBehind(s.Status.LeftBehind)
	s.Status.WriteFailure = nil
	s.Status.Reason = existence.Decisive(s.Status.Sources).Reason
	s.say("The drain goes on without %s.", strings.Join(lines, "; "))
	return s.Status
}

// GoesOnWithoutCordon says whether the status is that of a drain which has given its cordon up.
func GoesOnWithoutCordon(status *v1alpha1.NodeCleanupStatus) bool {
	return status != nil && isLeftOut(status, cordonLeftOut)
}

// marksDeadline is when a drain gives up marks that have been refused since that failure began.
func (s *step) marksDeadline(failure *v1alpha1.WriteFailure) time.Time {
	return latest(failure.Since.Time, s.Status.Drain.StartedAt.Time).Add(s.Policy.DrainTimeout)
}

// retryMarksAtDeadline has a stalled drain try its marks again when their time is up, however slow its checks have become.
func (s *step) retryMarksAtDeadline() {
	failure := s.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteMarks {
		return
	}
	deadline := s.marksDeadline(failure)
	if s.lastAsked().Before(deadline) {
		s.askAt(deadline, s.Status.Drain.EvictedAt != nil)
	}
}

// dropLeftOutShutdownTaint keeps a drain from asking again for the one mark that it does not choose itself.
func (s *step) dropLeftOutShutdownTaint() {
	if s.Node != nil && s.isLeftOut(shutdownLeftOut) {
		s.Marks.Shutdown = s.Marks.Shutdown && s.Node.Marks.Shutdown
	}
}

func (s *step) isLeftOut(mark string) bool { return isLeftOut(s.Status, mark) }

func isLeftOut(status *v1alpha1.NodeCleanupStatus, mark string) bool {
	if status.Phase != v1alpha1.PhaseDraining {
		return false
	}
	return slices.ContainsFunc(status.LeftBehind, func(line string) bool { return strings.HasPrefix(line, mark) })
}

func namesAMark(line string) bool {
	return strings.HasPrefix(line, cordonLeftOut) || strings.HasPrefix(line, outOfServiceLeftOut) || strings.HasPrefix(line, shutdownLeftOut)
}
