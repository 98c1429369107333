package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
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
	status, progress := s.Status, *s.Status.Drain
	decisive := existence.Decisive(status.Sources)
	s.setHolds(nil)
	status.Phase, status.Reason, status.Drain = v1alpha1.PhaseDraining, decisive.Reason, &progress
	status.EarliestDeletion = nil
	if s.Asking {
		s.Marks = s.Node.Marks
		return
	}
	if (s.Answer == nil || s.Lease == nil) && s.vetoed(new(*status)) {
		s.askAt(s.Now, false)
		return
	}
	s.Marks.Cordon, s.Marks.OutOfService = true, progress.VolumesReleasedAt != nil
	if s.Answer == nil && (s.AskedAt.IsZero() || !s.Now.Before(s.nextCheck())) {
		s.askAt(s.Now, progress.EvictedAt != nil)
		s.Marks = s.Node.Marks
		return
	}
	s.wakeBy(s.nextCheck())

	doing := func(format string, args ...any) {
		status.Message = quote(decisive) + " " + fmt.Sprintf(format, args...)
	}
	if s.surveyPending() {
		doing("The drain waits for a survey to settle.")
		return
	}
	if waitsFor := s.evict(&progress); waitsFor != "" {
		doing("The Node is cordoned. %s", waitsFor)
		return
	}
	if waitsFor := s.releaseVolumes(&progress); waitsFor != "" {
		doing("The Node is drained. %s", waitsFor)
		return
	}
	doing("The Node is drained, and is deleted if a last check agrees.")
	if !s.Node.Cordoned {
		s.askAt(s.Now, true)
	} else if s.lastCheckAgrees() && s.etcdMemberLeft(&progress) {
		s.Action = ActionDelete
		// There is no point in marking a Node that is about to go, and the delete needs it as it was read.
		s.Marks = s.Node.Marks
	}
}

// evict returns what the evictions wait for, or "" once they are over. A dead kubelet confirms nothing, so accepted is done.
func (s *step) evict(progress *v1alpha1.DrainStatus) string {
	const evicting = "Its pods are being evicted."
	deadline := progress.StartedAt.Add(s.Policy.DrainTimeout)
	switch {
	case progress.EvictedAt != nil:
		return ""
	case s.Workload == nil:
		s.Need = NeedWorkload
		return evicting
	case s.Workload.Evictable > 0 && s.Evicted == nil:
		s.Action = ActionEvict
		if s.Record != nil && s.Record.Status.Phase == v1alpha1.PhaseDraining && len(s.Status.LeftBehind) > 0 {
			return refusedMessage(s.Status.LeftBehind, deadline)
		}
		return evicting
	}
	var refused []string
	if s.Evicted != nil {
		refused = s.Evicted.Refused
	}
	if len(refused) > 0 && s.Now.Before(deadline) {
		s.leaveBehind(refused)
		s.wakeBy(deadline)
		s.wakeBy(s.Now.Add(drainPoll))
		return refusedMessage(s.Status.LeftBehind, deadline)
	}
	progress.EvictedAt = stamp(s.Now)
	s.leaveBehind(refused, s.Workload.StuckPods, s.Workload.LocalVolumes, s.Workload.Attachments)
	return ""
}

func refusedMessage(refused []string, deadline time.Time) string {
	return fmt.Sprintf("Until %s the evictions are tried again: %s.", text.Time(deadline), text.List(refused, 3))
}

// releaseVolumes returns what the release waits for, or "" once it is over.
func (s *step) releaseVolumes(progress *v1alpha1.DrainStatus) string {
	const releasing = "Its volumes are being released."
	// The taint force-detaches, which corrupts data if the machine is in fact running.
	mayTaint := s.Policy.Spec.Drain.Volumes == v1alpha1.VolumesRelease && !s.presumed() &&
		!slices.ContainsFunc(s.Status.Sources, func(v v1alpha1.SourceVerdict) bool { return v.Reason == v1alpha1.ReasonSuperseded })
	attached := s.Node.HasVolumes || slices.ContainsFunc(s.Status.LeftBehind, isAttachment)
	switch {
	case !mayTaint:
		s.Marks.OutOfService = false
		return ""
	case !attached:
		return ""
	case progress.VolumesReleasedAt == nil && !s.lastCheckAgrees():
		return releasing
	case s.Workload == nil:
		s.Need = NeedWorkload
		return releasing
	case progress.VolumesReleasedAt == nil:
		progress.VolumesReleasedAt, s.Marks.OutOfService = stamp(s.Now), true
	}
	s.leaveBehind(slices.DeleteFunc(slices.Clone(s.Status.LeftBehind), isAttachment), s.Workload.Attachments)
	deadline := progress.VolumesReleasedAt.Add(VolumeWait)
	if len(s.Workload.Attachments) == 0 && !s.Node.HasVolumes || !s.Now.Before(deadline) {
		return ""
	}
	s.wakeBy(deadline)
	s.wakeBy(s.Now.Add(drainPoll))
	return fmt.Sprintf("It is tainted out of service, and its volumes have until %s to detach.", text.Time(deadline))
}

// AttachmentPrefix starts each entry of Workload.Attachments.
const AttachmentPrefix = "VolumeAttachment "

func isAttachment(name string) bool { return strings.HasPrefix(name, AttachmentPrefix) }

func (s *step) leaveBehind(lists ...[]string) {
	all := slices.Concat(lists...)
	if extra := len(all) - mostLeftBehind; extra > 0 {
		// The attachments come last, and the release goes by them.
		all = slices.Concat([]string{fmt.Sprintf("%d others", extra)}, all[extra:])
	}
	s.Status.LeftBehind = all
}

// lastCheckAgrees says whether the sources were just asked again, directly. If not, it asks.
func (s *step) lastCheckAgrees() bool {
	if s.hasFreshAnswer() && s.Answer.Direct {
		return true
	}
	s.askAt(s.Now, true)
	return false
}

// etcdMemberLeft says whether no etcd member stands in the way. The member's id is
// recorded before its removal, so that a retry can never remove another.
func (s *step) etcdMemberLeft(progress *v1alpha1.DrainStatus) bool {
	switch {
	case !s.removesEtcdMember():
		return true
	case s.Etcd == nil:
		s.Need = NeedEtcd
	case s.Etcd.ID == "":
		return true
	case progress.EtcdMember != "" && progress.EtcdMember != s.Etcd.ID:
		s.reset(v1alpha1.ReasonMachineReplaced, "A new etcd member has the Node's name and address. The count starts from zero.")
		s.Marks.Cordon, s.Marks.OutOfService = false, false
		s.askAt(s.Now, false)
	default:
		progress.EtcdMember, s.Action = s.Etcd.ID, ActionRemoveEtcdMember
	}
	return false
}
