package lifecycle

import (
	"fmt"
	"slices"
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
)

// move is what a drain does next.
type move struct {
	progress   v1alpha1.DrainStatus
	leftBehind []string
	leftovers  listedLeftovers
	marks      nodes.Marks
	// sentence, if set, is the record's new message.
	sentence string

	need   Need
	action Action
	// check is to be made at once.
	check check
	// pollUntil, if set, is how long the drain waits for the cluster.
	pollUntil time.Time
	// newEtcdMember is true if the member that the drain was to remove has given way to another.
	newEtcdMember bool
}

// planner works a move out. Its stages write to that move, and to nothing else.
type planner struct {
	*facts
	move
}

// stageResult is whether a stage of the drain lets the next one follow.
type stageResult uint8

const (
	waiting stageResult = iota
	done
)

// nextMove goes through the drain's stages, up to the first that is not done.
func (f *facts) nextMove() move {
	p := &planner{facts: f, move: move{progress: *f.Status.Drain, leftBehind: f.Status.LeftBehind}}
	p.leftovers = listedLeftovers{f.Status.Leftovers, f.Status.LeftoversOmitted}
	if f.taintFailedBefore() {
		// The volumes' time to detach must not run out before the taint is set.
		p.progress.VolumesReleasedAt = nil
	}
	p.marks.Cordon = f.Node.Marks.Cordon || !f.isLeftOut(v1alpha1.MarkCordon)
	p.marks.OutOfService = p.progress.VolumesReleasedAt != nil

	stages := []func() stageResult{p.awaitSurvey, p.evictPods, p.releaseVolumes, p.checkOnceMore, p.keepLease, p.removeEtcdMember, p.deleteNode}
	for _, stage := range stages {
		if stage() == waiting {
			break
		}
	}
	return p.move
}

// taintFailedBefore says whether the out-of-service taint is missing because its write failed after an earlier answer.
// The time that this answer sets must stand: the taint follows the Lease directly only if the record needs no new write.
func (f *facts) taintFailedBefore() bool {
	failure := f.Status.WriteFailure
	if failure == nil || failure.Write != v1alpha1.WriteMarks || f.Node.Marks.OutOfService {
		return false
	}
	return f.Answer == nil || timeOf(f.Status.Drain.VolumesReleasedAt).Before(f.Answer.Done)
}

func (p *planner) leaveBehind(lists ...[]string) {
	p.leftBehind = listLeftBehind(p.progress.LeftOut, lists...)
}

func (p *planner) awaitSurvey() stageResult {
	if !p.surveyIsPending() {
		return done
	}
	p.sentence = "The drain waits for a survey to settle."
	return waiting
}

// mayTaint says whether the out-of-service taint is safe. It force-detaches, which corrupts data if the machine is in fact running.
func (f *facts) mayTaint() bool {
	if f.Policy.Spec.Drain.Volumes != v1alpha1.VolumesRelease {
		return false
	}
	return !f.presumed() && !existence.AnySuperseded(f.Status.Sources)
}

// releaseVolumes is done once nothing is attached, or VolumeWait after the taint.
func (p *planner) releaseVolumes() stageResult {
	if !p.mayTaint() {
		p.marks.OutOfService = false
		return done
	}
	hadNoAttachments := p.progress.Attachments != nil && *p.progress.Attachments == 0
	if hadNoAttachments && !p.Node.HasVolumes {
		return done
	}
	if p.Workload == nil {
		p.need = NeedWorkload
		return waiting
	}
	if len(p.Workload.Attachments) == 0 && !p.Node.HasVolumes {
		return done
	}
	if p.isLeftOut(v1alpha1.MarkOutOfServiceTaint) {
		p.leaveAttachmentsBehind()
		return done
	}
	return p.taintAndAwaitDetach()
}

func (p *planner) taintAndAwaitDetach() stageResult {
	if p.progress.VolumesReleasedAt == nil {
		if !p.justChecked() {
			p.sentence = "The Node is drained. Its volumes are to be detached."
			p.check = directCheck
			return waiting
		}
		p.progress.VolumesReleasedAt = stamp(p.Now)
		p.marks.OutOfService = true
	}
	deadline := p.progress.VolumesReleasedAt.Add(VolumeWait)
	if p.Now.Before(deadline) {
		p.sentence = fmt.Sprintf("The Node is drained. It is tainted out of service, and its volumes have until %s to detach.", text.Time(deadline))
		p.pollUntil = deadline
		return waiting
	}
	p.leaveAttachmentsBehind()
	return done
}

func (p *planner) leaveAttachmentsBehind() {
	p.leftovers = listLeftovers(p.Node, p.leftovers.entries, p.Workload.Inventory.Take(p.Node), p.Workload.Inventory.TakeAttachments())
	isListed := func(name string) bool { return slices.Contains(p.leftBehind, name) }
	if !slices.ContainsFunc(p.Workload.Attachments, isListed) {
		p.leaveBehind(p.Workload.Attachments, p.leftBehind)
	}
}

func (p *planner) checkOnceMore() stageResult {
	p.sentence = "The Node is drained, and is deleted if a last check agrees."
	cordonIsSettled := p.Node.Cordoned || p.isLeftOut(v1alpha1.MarkCordon)
	if cordonIsSettled && p.justChecked() {
		return done
	}
	p.check = directCheck
	return waiting
}

// removeEtcdMember records the member's id before its removal, so that a retry can never remove another.
func (p *planner) removeEtcdMember() stageResult {
	switch {
	case !p.removesEtcdMember():
		return done
	case p.Etcd == nil:
		p.need = NeedEtcd
	case p.Etcd.ID == "":
		return done
	case p.progress.EtcdMember != "" && p.progress.EtcdMember != p.Etcd.ID:
		p.newEtcdMember = true
	default:
		p.progress.EtcdMember = p.Etcd.ID
		p.action = ActionRemoveEtcdMember
	}
	return waiting
}

func (p *planner) deleteNode() stageResult {
	p.action = ActionDelete
	// There is no point in marking a Node that is about to go, and the delete needs the Node as it was read.
	p.marks = p.Node.Marks
	return done
}
