package sim

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file checks each of the operator's writes against the invariants, just before the write takes effect.

// burden is a step that the operator takes against a Node, worded for a message.
type burden string

const (
	burdenCordon burden = "cordoned"
	burdenDrain  burden = "drained"
	burdenTaint  burden = "tainted"
	burdenDelete burden = "deleted"
)

func (b burden) isIrreversible() bool { return b == burdenTaint || b == burdenDelete }

// auditMarks checks a change to the Node's cordon and taints. To take a mark off is always allowed.
func (w *world) auditMarks(n *node, want nodes.Marks) {
	addsMark := want.Within(n.Marks) != want
	if hold := w.forbidden(n); hold != "" && addsMark {
		w.violate(held, "%s was marked in spite of %s", n.Name, hold)
	}
	if want.Cordon && !n.Marks.Cordon {
		w.auditBurden(n, burdenCordon)
	}
	if want.OutOfService && !n.Marks.OutOfService {
		w.auditTaint(n)
	}
}

// auditTaint checks the out-of-service taint. The taint detaches volumes by force, which corrupts data if the machine still writes.
func (w *world) auditTaint(n *node) {
	looks := w.auditBurden(n, burdenTaint)
	if len(looks) == 0 {
		return
	}
	last := n.looks.last()
	runsUnderAnotherNode := n.machine.exists() && last.superseded && !last.off
	if w.onlyPresumed(n) || runsUnderAnotherNode {
		w.violate(held, "%s was tainted out of service, although its machine may run", n.Name)
	}

	shownInWindow := w.Now().Sub(n.shownRunning) < w.timesFor(n, n.looks).window
	if n.machine.state == infra.StateRunning && shownInWindow && !last.off {
		w.violate(taintsRunning, "%s was tainted out of service, although its machine was shown running at %s", n.Name, n.shownRunning.Sub(epoch))
	}
}

// auditBurden checks what each step of a drain or a failover must meet, as the delete must.
// The result holds the checks that count, which are those since the kubelet last renewed its Lease.
func (w *world) auditBurden(n *node, step burden) series {
	looks := slices.DeleteFunc(slices.Clone(n.looks), func(l look) bool { return l.heard.Before(n.renewed) })
	s := w.timesFor(n, looks)
	hold := w.holdOn(n)
	phase := w.phaseOf(n)
	isFailover := phase == v1alpha1.PhaseFailedOver && step == burdenTaint
	if isFailover {
		hold = n.holdOnFailover(hold)
	}
	w.auditRetirement(n, step)
	w.auditSuccession(n, step)
	switch {
	case n.renewing:
		w.violate(leaseRenews, "%s was %s while its Lease renews", n.Name, step)
	case !looks.confirms(s.confirmations, s.window):
		w.violate(tooFewLooks, "%s was %s after %d checks in a row that found no machine; it takes %d across %s",
			n.Name, step, len(looks), s.confirmations, s.window)
	case !w.hasWaitedEnough(n, s):
		w.violate(tooFewLooks, "%s was %s before it had been NotReady for %s and the window", n.Name, step, s.notReadyFor)
	case hold != "":
		w.violate(held, "%s was %s in spite of %s", n.Name, step, hold)
	case phase != v1alpha1.PhaseDraining && !isFailover:
		w.violate(outOfOrder, "%s was %s before its record said so", n.Name, step)
	case step.isIrreversible() && !w.operator.leaseIsLast:
		w.violate(outOfOrder, "%s was %s, and its Lease was not the last thing read", n.Name, step)
	case isFailover:
		w.auditFailover(n, looks.last())
	case w.mayOnlyFailOver(n, looks.last()):
		w.violate(failover, "%s was %s, although its machine is only off", n.Name, step)
	}
	return looks
}

// holdOnFailover waives the rate limit for a failover that is repeated in one outage, since the Node's pods have moved already.
func (n *node) holdOnFailover(hold v1alpha1.Hold) v1alpha1.Hold {
	if hold == v1alpha1.HoldRateLimited && n.failedOverIn.Equal(n.Transition) {
		return ""
	}
	return hold
}

func (w *world) phaseOf(n *node) v1alpha1.Phase {
	if r := w.etcd.record(n.UID); r != nil {
		return r.Status.Phase
	}
	return ""
}

// timesFor returns the Node's settings, with the fast track's times if its last checks are enough for that.
func (w *world) timesFor(n *node, looks series) settings {
	s := w.policies[n.pool]
	if n.goesByRetirement() {
		s.confirmations = 1
		s.window = 0
		return s
	}
	firstHard := len(looks)
	for firstHard > 0 && s.fastTrackTakes(looks[firstHard-1]) {
		firstHard--
	}
	if looks[firstHard:].confirms(s.confirmations, fastWindow) {
		s.notReadyFor = fastNotReadyFor
		s.window = fastWindow
	}
	return s
}

// fastTrackTakes says whether a check was hard evidence when it was made, or has become that through an edit of the policy.
func (s settings) fastTrackTakes(l look) bool {
	if l.hard {
		return true
	}
	return l.off && s.fastTrack && s.failsOver()
}

// mayOnlyFailOver says whether the Node must stay, because its machine is off and may be started again.
func (w *world) mayOnlyFailOver(n *node, last look) bool {
	if last.superseded || n.abandoned() {
		return false
	}
	return last.off && w.policies[n.pool].failsOver()
}

// auditFailover checks a taint that the record calls a failover, and counts the failover by the truth about the machine.
func (w *world) auditFailover(n *node, last look) {
	n.failedOverIn = n.Transition
	// The machine that the cloud showed off may be another one with the Node's keys.
	mayBeMistaken := n.hasStaleID() || w.hasOtherHeir(n)
	switch {
	case !w.isFinalCheck(last):
		w.violate(failover, "%s was failed over without a last, direct check", n.Name)
	case !last.off && !mayBeMistaken:
		w.violate(failover, "%s was failed over, and the cloud had not shown its machine off by its id", n.Name)
	case n.machine.state != infra.StateRunning:
		count(&w.tally.FailedOver, "not running")
	case last.off:
		count(&w.tally.FailedOver, "just started, and the cloud lagged")
	default:
		count(&w.tally.FailedOver, "taken over unseen by a running machine")
	}
}

// isFinalCheck says whether a check was the surest read that the source has, and has come in at this very moment.
func (w *world) isFinalCheck(l look) bool { return l.direct && l.heard.Equal(w.Now()) }

// auditRecord checks that a Node is freed before its record leaves the drain or the failover. A deleted record has the phase "".
func (o *operator) auditRecord(uid types.UID, phase v1alpha1.Phase) {
	n := o.etcd.node(uid)
	if n == nil || phase == v1alpha1.PhaseDraining {
		return
	}
	if o.inFlight > 0 {
		// An operator whose watch lags cannot know the Node's marks.
		return
	}
	hasStrayTaint := n.Marks.OutOfService && phase != v1alpha1.PhaseFailedOver
	if n.Marks.Cordon || hasStrayTaint {
		o.violate(outOfOrder, "the record of %s went to %q while the Node had the marks %+v", n.Name, phase, n.Marks)
	}
}

// auditDelete checks the deletion of a Node, and counts the deletion by the truth about the machine.
func (w *world) auditDelete(n *node) {
	w.auditBMC(n)
	looks := w.auditBurden(n, burdenDelete)
	if w.violation != nil || len(looks) == 0 {
		return
	}
	if !w.isFinalCheck(looks.last()) {
		w.violate(tooFewLooks, "%s was deleted without a last, direct check", n.Name)
	}
	w.auditProbe(n, looks.last())
	w.auditLeaseBeforeDelete(n)
	if !n.isApproved(v1alpha1.HoldRateLimited) {
		w.etcd.deletions = append(w.etcd.deletions, deletion{pool: n.pool, at: w.Now()})
	}
	if n.abandoned() {
		const deleted = true
		w.tallyDead(n, deleted)
	}
	if !n.machine.exists() {
		w.tally.DeadDeleted++
		return
	}
	exception, objection := w.excuse(n, looks)
	if objection != "" {
		w.violate(liveLoss, "%s was deleted although its machine exists: %s", n.Name, objection)
		return
	}
	count(&w.tally.Exceptions, exception)
}
