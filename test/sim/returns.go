package sim

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// This file checks that a machine gets back in time what a delete has taken from it.

// undoWithin is how long the operator may take. The time starts again after anything that has kept the operator from working.
const undoWithin = time.Minute

// absence is the time in which a running kubelet reaches the API server, and has no Node.
type absence struct {
	since time.Time
	// owedSince is since when the operator has owed the machine a Node or a report. It is zero while the operator owes nothing.
	owedSince time.Time
}

// hinder notes that the operator cannot be expected to work before that time.
func (w *world) hinder(until time.Time) { w.hinderedTill = latest(w.hinderedTill, until) }

// deadlineFor returns when a debt that began at that time falls due, as things stand.
func (w *world) deadlineFor(since time.Time) time.Time {
	return latest(since, w.hinderedTill).Add(undoWithin)
}

// beginAbsence follows a kubelet that has no Node, and will not register one.
func (w *world) beginAbsence(m *machine) {
	m.absence = &absence{since: w.Now()}
	w.followAbsence(m, m.absence)
}

// followAbsence checks the invariant nodeComesBack, for as long as the absence lasts.
func (w *world) followAbsence(m *machine, a *absence) {
	if m.absence != a {
		return
	}
	again := func() { w.followAbsence(m, a) }
	if w.isRightlyLeftOut(m) {
		a.owedSince = time.Time{}
		w.After(undoWithin, again)
		return
	}
	if a.owedSince.IsZero() {
		a.owedSince = w.Now()
	}
	if deadline := w.deadlineFor(a.owedSince); w.Now().Before(deadline) {
		w.After(deadline.Sub(w.Now()), again)
		return
	}
	if c := w.causeFor(m); c != noCause {
		w.violate(nodeComesBack, "%s has no Node, and no record says why: %s", m.nodeName, c)
		return
	}
	w.violate(nodeComesBack, "%s has had no Node since %s, although its kubelet runs", m.nodeName, a.since.Sub(epoch))
}

// isRightlyLeftOut says whether there is a cause for a machine to have no Node, and a record states it where one must.
func (w *world) isRightlyLeftOut(m *machine) bool {
	c := w.causeFor(m)
	if !c.mustBeStated() {
		return c != noCause
	}
	r := w.etcd.record(w.etcd.lastDeparture(m.nodeName).UID)
	return r != nil && lifecycle.IsWithoutNode(&r.Status)
}

// endAbsence follows the creation of a Node, and counts how long its kubelet has waited for that.
func (w *world) endAbsence(n *node) {
	m := w.kubeletOf(n.Name)
	if m == nil || m.absence == nil {
		return
	}
	wait := Wait{InAll: w.Now().Sub(m.absence.since)}
	wait.Unhindered = max(0, w.Now().Sub(latest(m.absence.since, w.hinderedTill)))
	w.tally.Waits = append(w.tally.Waits, wait)
	m.absence = nil
}

// tallyLeftOut counts the live machines that have no Node at the end of a play.
func (w *world) tallyLeftOut() {
	for _, m := range w.machines {
		if m.absence == nil {
			continue
		}
		if c := w.causeFor(m); c != noCause {
			count(&w.tally.LeftOut, string(c))
		} else {
			w.tally.Stranded++
		}
	}
}

// noteRegistration follows a kubelet that has registered a Node. If that is a deleted Node's installation, it is owed what that Node had.
func (w *world) noteRegistration(n *node) {
	was := w.etcd.lastDeparture(n.Name)
	if was == nil || was.describes() != n.registeredBy {
		return
	}
	w.noteReturn(n, was)
	if w.whyDeleteStands(was) == noCause {
		n.isOwed = true
		w.followDebt(n, was.UID)
	}
}

// followDebt checks the invariant getsBack for a Node that has registered again.
func (w *world) followDebt(n *node, earlier types.UID) {
	if !w.etcd.holds(n) || !n.isOwed || n.describes() != n.registeredBy {
		return
	}
	was := w.etcd.departureOf(earlier)
	if hasAllOf(n.Node, was.node) || w.whyDeleteStands(was) != noCause {
		return
	}
	if deadline := w.deadlineFor(n.Created); w.Now().Before(deadline) {
		w.After(deadline.Sub(w.Now()), func() { w.followDebt(n, earlier) })
		return
	}
	w.violate(getsBack, "%s has registered again, and lacks its label, its taint or its cordon", n.Name)
}

// cancelDebtsOfInactivePolicies follows a change of a policy. The operator weighs a returned machine once, under the policy of that moment.
func (w *world) cancelDebtsOfInactivePolicies() {
	for _, n := range w.etcd.nodes {
		if n.isOwed && w.policyCause(w.etcd.lastDeparture(n.Name)) != noCause {
			n.isOwed = false
		}
	}
}

// noteReturn passes a deleted Node's reputation on to the Node that the same installation has now.
func (w *world) noteReturn(n *node, was *departure) {
	n.maligned = was.maligned
	n.takenOver = was.takenOver
	if was.by != theOperator || n.RestoredFrom == "" || len(was.looks) == 0 {
		return
	}
	// The kubelet's word refutes the cloud's. A machine that was off may have been started, which refutes nothing.
	last := was.looks.last()
	n.refuted = last.byCloud && !last.off
}
