package sim

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file keeps the audit's notes on each Node: what the operator has had the chance to learn.

// audit is what the audit remembers of a Node. The notes start afresh when the Ready condition changes.
type audit struct {
	// looks are the checks in a row that showed no machine.
	looks series
	// approved holds what a person has approved since those checks began.
	approved []v1alpha1.Hold
	// retired is true once a person has retired the Node in this outage, until a source sees its machine run.
	retired bool
	// inMassFailure is true once the Node's record has been through a mass failure.
	inMassFailure bool
	// lastSeen is when a source last showed the Node's machine, and seenBy is what the policy asked then.
	lastSeen time.Time
	seenBy   sourceSet
	// missedSince is since when the cloud has hidden this Ready Node from every call.
	missedSince time.Time
	// missedByKeysSince is the same for calls that do not go by the remembered machine.
	missedByKeysSince time.Time
	// shownRunning is when a reply about the NotReady Node last showed its machine running.
	shownRunning time.Time
	// rememberedAtDeath is true if the operator remembered a machine when the Node fell silent.
	rememberedAtDeath bool
	// witnessedAt is when the Ready condition truly changed, once an operator has seen the change and has had the time to store that.
	witnessedAt time.Time
	// unlisted is true if a list of the machines has left out the one that took the Node over.
	unlisted bool

	reputation
}

// reputation is the part of the audit that lasts for the Node's life.
type reputation struct {
	// troubled is true if the Node has ever been NotReady.
	troubled bool
	// maligned is true if a source has ever missed the Node's machine while the machine existed.
	maligned bool
	// refuted is true from a renewal that follows the cloud's Gone until the cloud shows the machine.
	refuted bool
}

func (a *audit) endSeries() {
	a.looks = nil
	a.approved = nil
}

func (a *audit) forgetMisses() {
	a.missedSince = time.Time{}
	a.missedByKeysSince = time.Time{}
}

// noteMaligned notes which of the policy's machines a call now would miss, or show off, although they exist.
func (w *world) noteMaligned(c *checker) {
	if c.Kind == kindLease {
		return
	}
	for _, n := range w.etcd.nodes {
		if n.pool == c.pool && n.machine.exists() && w.speaksAgainst(c, n) {
			n.maligned = true
		}
	}
}

// speaksAgainst says whether a call now would miss the Node's machine, or show the machine off.
func (w *world) speaksAgainst(c *checker, n *node) bool {
	sight, state := w.sightOf(c, n)
	switch sight {
	case missing:
		return true
	case seen:
		return state == infra.StateOff
	case failed:
		// A gap in the list does not hide that a remembered machine's id is missed.
		isMissedByID := n.machine.noGet > 0 || w.outlook.wrongProject[c.pool] > 0
		return isMissedByID && w.remembered(n) == n.machine
	default:
		return false
	}
}

// noteMissed notes, whenever the operator calls a source, which of the policy's live Nodes the source would not show.
func (w *world) noteMissed(c *checker) {
	w.noteMaligned(c)
	if c.Kind != kindCloud {
		return
	}
	for _, n := range w.etcd.nodes {
		if n.pool != c.pool || !n.machine.exists() {
			continue
		}
		sight, _ := w.sightOf(c, n)
		w.noteCloudSight(n, sight)
		if c.inFlight > 0 || !w.canProveBlindness(n) {
			n.forgetMisses()
			continue
		}
		sightByKeys, _ := w.cloudSight(c.pool, n)
		n.missedSince = w.extendMiss(n.missedSince, sight)
		n.missedByKeysSince = w.extendMiss(n.missedByKeysSince, sightByKeys)
	}
}

// noteCloudSight lifts a refutation once the cloud shows the Node's machine, or may show another in its place.
func (w *world) noteCloudSight(n *node, sight sight) {
	if n.refuted && (sight == seen || w.hasOtherHeir(n)) {
		n.refuted = false
	}
}

// canProveBlindness says whether a cloud that misses the Node is beyond doubt blind.
func (w *world) canProveBlindness(n *node) bool {
	if !n.renewing || !n.IsReady() {
		return false
	}
	if n.hasStaleID() || n.SystemUUID != n.machine.uuid {
		// The Node describes another machine than its own.
		return false
	}
	// A cloud may list a new machine late, so the miss of a young Node proves nothing.
	isYoung := w.Now().Sub(n.Created) <= time.Hour
	return !isYoung && !n.OptOut.Active(w.Now())
}

// extendMiss returns since when a Node has been missed, after one more call with that sight. Any other sight than missing ends the miss.
func (w *world) extendMiss(since time.Time, sight sight) time.Time {
	if sight != missing {
		return time.Time{}
	}
	return cmp.Or(since, w.Now())
}

// noteLook adds to the Node's series of checks, whenever a pass takes up an answer.
func (w *world) noteLook(uid types.UID, l look) {
	const maxBackOff = 20 * time.Minute
	n := w.etcd.node(uid)
	if n == nil || l.sight != missing {
		return
	}
	if len(n.looks) > 0 {
		previous := &n.looks[len(n.looks)-1]
		gap := l.at.Sub(previous.at)
		if gap == 0 {
			// A pass that has failed is repeated with the same answer, which is still one check.
			previous.heard = w.Now()
			previous.direct = l.direct
			previous.retired = l.retired
			return
		}
		if gap > maxBackOff+2*w.policies[n.pool].window {
			// Nobody has watched the machine for too long, as when the operator was down.
			n.endSeries()
		}
	}
	l.heard = w.Now()
	n.looks = append(n.looks, l)
}

// noteAnswerFiled ends the series of checks on any answer but a miss. An answer that was lost in a crash is never filed, and ends nothing.
func (w *world) noteAnswerFiled(uid types.UID, l look) {
	n := w.etcd.node(uid)
	if n == nil || l.sight == missing {
		return
	}
	n.endSeries()
	if l.voidsRetirement && !w.droppedAnswer(uid) {
		n.retired = false
	}
	if l.sight == seen {
		n.lastSeen = l.at
		n.seenBy = w.policies[n.pool].sources
	}
}

// droppedAnswer says whether a pass has started the count anew without reading its answer, as when a check is overdue.
func (w *world) droppedAnswer(uid types.UID) bool {
	r := w.etcd.record(uid)
	return r != nil && r.Status.Reason == v1alpha1.ReasonNotAskedYet
}

// noteWitnessed follows a change of the Ready condition. If the operator lives long enough to store the true time, waits must count from then.
func (w *world) noteWitnessed(n *node) {
	const timeToStore = 2 * time.Minute
	witness := w.operator
	if witness == nil {
		return
	}
	changedAt := w.Now()
	stamp := n.Transition
	w.After(timeToStore, func() {
		if w.operator == witness && n.Transition.Equal(stamp) {
			n.witnessedAt = changedAt
		}
	})
}

// waitsFrom is the earliest time at which a wait for the Node may start.
func (n *node) waitsFrom() time.Time { return latest(n.Since, n.witnessedAt) }

// asDated returns the Node with the times that the operator goes by, which may be later than the truth.
func (w *world) asDated(n *node) *nodes.Node {
	if w.operator == nil {
		return n.Node
	}
	return w.operator.Dated(n.Node)
}

// noteRenewal notes that a kubelet which is back refutes the Gone in its Node's record.
func (w *world) noteRenewal(n *node) {
	r := w.etcd.record(n.UID)
	if r == nil || r.Status.Confirmations == 0 || len(n.looks) == 0 {
		return
	}
	// A machine that was off may have been started, which refutes nothing.
	last := n.looks.last()
	if last.byCloud && !last.off {
		n.refuted = true
	}
}

// notePass follows a pass that has succeeded, in which the operator has had the chance to forget some things and to record a mass failure.
func (o *operator) notePass(uid types.UID) {
	n := o.etcd.node(uid)
	if n == nil {
		return
	}
	s := o.policies[n.pool]
	asksSameCloud := s.sources.hasCloud() && s.hasKeyFor(n) && n.pool == n.machine.pool
	if !asksSameCloud {
		// A refutation is about one cloud source, and says nothing of others.
		n.refuted = false
	}
	if n.seenBy != s.sources {
		n.lastSeen = time.Time{}
	}

	if o.etcd.record(uid) == nil {
		// The operator keeps these two facts in the record.
		n.inMassFailure = false
		n.lastSeen = time.Time{}
		if s.removed {
			n.refuted = false
		}
		return
	}
	if !n.inMassFailure && n.Health == nodes.Silent && o.isUpToDate() {
		n.inMassFailure = o.failedWithMany(n)
	}
}
