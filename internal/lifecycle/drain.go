package lifecycle

import (
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// drain takes the next step towards the delete. Each step follows a fresh look at the Node and its Lease.
func (s *step) drain() {
	before := s.freeze()
	s.Status.Phase = v1alpha1.PhaseDraining
	if !before.in(v1alpha1.PhaseDraining) {
		if s.Now.After(s.evidenceExpiresAt()) {
			// Retries have kept the answer for so long that the next pass would find the evidence expired, and undo the cordon.
			s.Status.Phase = before.Status.Phase
			s.Status.Drain = nil
			s.askNow(routineCheck)
			return
		}
		s.Status.LeftBehind = nil
	}
	s.Status.Reason = s.decisive().Reason
	s.setHolds(nil)
	s.clearForecast()

	if !s.Asking && !s.leaseIsSilent(before) {
		s.askNow(routineCheck)
		return
	}
	s.decision.Marks = s.Node.Marks
	s.decision.Stalled = s.stalled()
	if s.Asking {
		return
	}
	if s.drainNeedsCheck() {
		s.askNow(s.checkDuringDrain())
		return
	}
	s.wakeBy(s.nextCheck())
	if s.decision.Stalled {
		s.retryMarksAtDeadline()
		return
	}
	s.makeMove(s.nextMove())
}

// drainNeedsCheck says whether the sources must be asked before the drain goes on.
func (f *facts) drainNeedsCheck() bool {
	if f.Answer != nil {
		return false
	}
	if f.AskedAt.IsZero() {
		return true
	}
	// The outcome of evictions is recorded before the check that fell due during them.
	return f.Evicted == nil && !f.Now.Before(f.nextCheck())
}

// checkDuringDrain is direct once the evictions are over, since the taint or the delete comes next.
func (f *facts) checkDuringDrain() check {
	if f.Status.Drain.EvictedAt != nil {
		return directCheck
	}
	return routineCheck
}

func (s *step) makeMove(next move) {
	if next.newEtcdMember {
		s.reset(v1alpha1.ReasonMachineReplaced, "A new etcd member has the Node's name and address. The count starts from zero.")
		s.decision.Marks = nodes.Marks{}
		s.askNow(routineCheck)
		return
	}
	s.need(next.need)
	s.decision.Action = next.action
	s.decision.Marks = next.marks
	s.Status.Drain = &next.progress
	s.Status.LeftBehind = next.leftBehind
	s.setLeftovers(next.leftovers)
	if next.sentence != "" {
		s.say(next.sentence)
	}
	if next.check != noCheck {
		s.askNow(next.check)
	}
	if !next.pollUntil.IsZero() {
		s.pollUntil(next.pollUntil)
	}
}

// maxLeftBehind bounds the list in a record.
const maxLeftBehind = 32

// listLeftBehind takes what matters most first. The marks that were left out stay at the head of the list.
func listLeftBehind(leftOut []v1alpha1.RefusedMark, lists ...[]string) []string {
	lines := describeRefused(leftOut)
	for _, line := range slices.Concat(lists...) {
		if len(lines) > maxLeftBehind {
			break
		}
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) > maxLeftBehind {
		return append(lines[:maxLeftBehind], "and more")
	}
	return lines
}

// firstLeftBehind counts nothing, as the list itself may be cut short.
func firstLeftBehind(all []string) string {
	if len(all) > 3 {
		return strings.Join(all[:3], "; ") + "; and more, in status.leftBehind"
	}
	return strings.Join(all, "; ")
}
