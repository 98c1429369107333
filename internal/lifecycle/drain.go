package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// drainPoll is the pause before a refused eviction is tried again, or attachments are looked at again.
	drainPoll = 2 * time.Second
	// VolumeWait bounds the wait for attachments to go. The controllers that free them take up to half a minute.
	VolumeWait = 2 * time.Minute
	// mostLeftBehind bounds the list in a record.
	mostLeftBehind = 32
)

// drain takes the next step towards the delete. Each step follows a fresh look at the Node and its Lease.
func (s *step) drain() {
	before := *s.Status
	s.setHolds(nil)
	s.Status.Phase, s.Status.Reason = v1alpha1.PhaseDraining, existence.Decisive(before.Sources).Reason
	s.Status.Drain = new(*before.Drain)
	if before.Phase != v1alpha1.PhaseDraining {
		if s.Now.After(s.nextCheck().Add(s.Policy.GraceWindow)) {
			// Retries have kept the answer for so long that the next pass would find the evidence expired, and undo the cordon.
			*s.Status = before
			s.Status.Drain = nil
			s.askAt(s.Now, false)
			return
		}
		s.Status.LeftBehind = nil
	}
	s.setEarliest(nil)
	if s.Asking {
		s.Marks, s.Stalled = s.Node.Marks, s.stalled()
		return
	}
	if s.Lease == nil {
		s.Need = NeedLease
		return
	}
	if s.noteLease(); leaseRenews(*s.Lease, &before, s.Now) {
		s.veto(&before)
		s.askAt(s.Now, false)
		return
	}
	progress := s.Status.Drain
	s.Marks, s.Stalled = s.Node.Marks, s.stalled()
	// The outcome of evictions is recorded before the check that fell due during them.
	checkIsDue := s.Evicted == nil && !s.Now.Before(s.nextCheck())
	if s.Answer == nil && (s.AskedAt.IsZero() || checkIsDue) {
		s.askAt(s.Now, progress.EvictedAt != nil)
		return
	}
	s.wakeBy(s.nextCheck())
	if s.Stalled {
		s.retryMarksAtDeadline()
		return
	}
	if s.taintFailedBefore() {
		// The volumes' time to detach must not run out before the taint is set.
		progress.VolumesReleasedAt = nil
	}
	s.Marks = nodes.Marks{Cordon: true, OutOfService: progress.VolumesReleasedAt != nil}
	if s.isLeftOut(v1alpha1.MarkCordon) {
		s.Marks.Cordon = s.Node.Marks.Cordon
	}
	for _, take := range []func() outcome{s.awaitSurvey, s.evictPods, s.releaseVolumes, s.checkOnceMore, s.removeEtcdMember, s.deleteNode} {
		if take() == waiting {
			return
		}
	}
}

// taintFailedBefore says whether the out-of-service taint is missing because its write failed after an earlier answer.
// The time that this answer sets must stand: the taint follows the Lease directly only if the record needs no new write.
func (s *step) taintFailedBefore() bool {
	failure := s.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteMarks || s.Node.Marks.OutOfService {
		return false
	}
	return s.Answer == nil || timeOf(s.Status.Drain.VolumesReleasedAt).Before(s.Answer.Done)
}

// outcome is whether a step of the drain lets the next one follow.
type outcome bool

const (
	waiting outcome = false
	done    outcome = true
)

func (s *step) say(format string, args ...any) {
	s.Status.Message = quote(existence.Decisive(s.Status.Sources)) + " " + fmt.Sprintf(format, args...)
}

func (s *step) pollUntil(deadline time.Time) outcome {
	s.wakeBy(deadline)
	s.wakeBy(s.Now.Add(drainPoll))
	return waiting
}

func (s *step) awaitSurvey() outcome {
	if !s.surveyPending() {
		return done
	}
	s.say("The drain waits for a survey to settle.")
	return waiting
}

// mayTaint says whether the out-of-service taint is safe. It force-detaches, which corrupts data if the machine is in fact running.
func (s *step) mayTaint() bool {
	return s.Policy.Spec.Drain.Volumes == v1alpha1.VolumesRelease && !s.presumed() && !isSuperseded(s.Status.Sources)
}

// releaseVolumes is done once nothing is attached, or VolumeWait after the taint.
func (s *step) releaseVolumes() outcome {
	progress := s.Status.Drain
	switch {
	case !s.mayTaint():
		s.Marks.OutOfService = false
		return done
	case !s.Node.HasVolumes && progress.Attachments != nil && *progress.Attachments == 0:
		return done
	case s.Workload == nil:
		s.Need = NeedWorkload
		return waiting
	case !s.Node.HasVolumes && len(s.Workload.Attachments) == 0:
		return done
	case s.isLeftOut(v1alpha1.MarkOutOfServiceTaint):
		s.leaveAttachmentsBehind()
		return done
	case progress.VolumesReleasedAt == nil && !s.justChecked():
		s.say("The Node is drained. Its volumes are to be detached.")
		s.askAt(s.Now, true)
		return waiting
	case progress.VolumesReleasedAt == nil:
		progress.VolumesReleasedAt, s.Marks.OutOfService = stamp(s.Now), true
	}
	if deadline := progress.VolumesReleasedAt.Add(VolumeWait); s.Now.Before(deadline) {
		s.say("The Node is drained. It is tainted out of service, and its volumes have until %s to detach.", text.Time(deadline))
		return s.pollUntil(deadline)
	}
	s.leaveAttachmentsBehind()
	return done
}

func (s *step) leaveAttachmentsBehind() {
	listed := func(name string) bool { return slices.Contains(s.Status.LeftBehind, name) }
	if !slices.ContainsFunc(s.Workload.Attachments, listed) {
		s.leaveBehind(s.Workload.Attachments, s.Status.LeftBehind)
	}
}

// leaveBehind takes what matters most first. The marks that were left out stay at the head of the list.
func (s *step) leaveBehind(lists ...[]string) {
	lines := describeRefused(s.Status.Drain.LeftOut)
	for _, line := range slices.Concat(lists...) {
		if !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if len(lines) > mostLeftBehind {
		lines = append(lines[:mostLeftBehind], "and more")
	}
	s.Status.LeftBehind = lines
}

// firstLeftBehind counts nothing, as the list itself may be cut short.
func firstLeftBehind(all []string) string {
	if len(all) > 3 {
		return strings.Join(all[:3], "; ") + "; and more, in status.leftBehind"
	}
	return strings.Join(all, "; ")
}

// justChecked says whether the sources were just asked again, by their surest read.
func (s *step) justChecked() bool { return s.hasFreshAnswer() && s.Answer.Direct }

func (s *step) checkOnceMore() outcome {
	s.say("The Node is drained, and is deleted if a last check agrees.")
	cordonIsSettled := s.Node.Cordoned || s.isLeftOut(v1alpha1.MarkCordon)
	if cordonIsSettled && s.justChecked() {
		return done
	}
	s.askAt(s.Now, true)
	return waiting
}

// removeEtcdMember records the member's id before its removal, so that a retry can never remove another.
func (s *step) removeEtcdMember() outcome {
	switch progress := s.Status.Drain; {
	case !s.removesEtcdMember():
		return done
	case s.Etcd == nil:
		s.Need = NeedEtcd
	case s.Etcd.ID == "":
		return done
	case progress.EtcdMember != "" && progress.EtcdMember != s.Etcd.ID:
		s.reset(v1alpha1.ReasonMachineReplaced, "A new etcd member has the Node's name and address. The count starts from zero.")
		s.Marks = nodes.Marks{}
		s.askAt(s.Now, false)
	default:
		progress.EtcdMember, s.Action = s.Etcd.ID, ActionRemoveEtcdMember
	}
	return waiting
}

func (s *step) deleteNode() outcome {
	// There is no point in marking a Node that is about to go, and the delete needs it as it was read.
	s.Action, s.Marks = ActionDelete, s.Node.Marks
	return done
}
