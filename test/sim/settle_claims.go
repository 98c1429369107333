package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// This file checks the two invariants about claims at the end of a play, claimsTogether and claimsGo.

// settleClaims plays on from when the Nodes are settled, until no claim is left to delete.
func (w *world) settleClaims() {
	const (
		lookEvery = 10 * time.Minute
		maxWait   = 6 * time.Hour
	)
	deadline := w.Now().Add(maxWait)
	for w.violation == nil {
		halfDone := find(w.etcd.claims, func(c *claim) bool { return c.mustFollow && !c.deleting })
		due := find(w.etcd.claims, w.isDue)
		if halfDone == nil && due == nil && !w.controllersAreDue {
			return
		}
		if w.Now().Before(deadline) {
			w.runUntil(w.Now().Sub(epoch) + lookEvery)
			continue
		}
		if halfDone != nil {
			w.violate(claimsTogether, "%s stays, although another local claim of its pod was deleted", halfDone.objectName)
		}
		if due != nil {
			w.violate(claimsGo, "%s stays, although every condition holds. The record says: %q", due.objectName, w.keptBecause(due))
		}
		return
	}
}

func (w *world) keptBecause(c *claim) string {
	for _, r := range w.etcd.records {
		for _, left := range r.Status.Leftovers {
			if left.UID == c.uid {
				return left.KeptBecause
			}
		}
	}
	return "nothing of the claim"
}

// isDue says whether every condition holds for the claim and the others of its pod, beyond doubt.
func (w *world) isDue(c *claim) bool {
	if c.deleting || !w.isOutOfReach(c) || c.pin != oneHost {
		return false
	}
	d := w.etcd.lastDeparture(w.etcd.volume(c.volume).hosts[0])
	if d == nil || !w.wentOnProof(d) || !w.lastCheckWouldPass(d) {
		return false
	}
	set, r := w.etcd.replica(c.podName)
	isPending := r.pod != "" && r.nodeName == ""
	if set.foreign || !isPending || !w.isTurnOf(set, r) {
		return false
	}
	return !slices.ContainsFunc(w.etcd.claimsOf(r), func(sibling *claim) bool { return w.holdsPodBack(sibling, d) })
}

// holdsPodBack says whether a claim is out of reach, and may not be deleted for that Node.
func (w *world) holdsPodBack(c *claim, d *departure) bool {
	if !w.isOutOfReach(c) {
		return false
	}
	wasRecorded := c.boundAt.Before(d.Since) || c.boundAt.Equal(epoch)
	isEligible := c.class == listedClass && !c.handMade && c.pin == oneHost
	return !wasRecorded || !isEligible || !w.etcd.volume(c.volume).isOnlyOn(d.Name)
}

// isTurnOf says whether another replica serves, and all that do not are stranded and come later.
func (w *world) isTurnOf(set *statefulSet, r *replica) bool {
	replicas := set.replicas[:set.size]
	goesFirst := func(other *replica) bool {
		if other == r || w.isServing(other) {
			return false
		}
		return other.ordinal < r.ordinal || !w.isStranded(set, other)
	}
	return set.wants(r) && slices.ContainsFunc(replicas, w.isServing) && !slices.ContainsFunc(replicas, goesFirst)
}

// wentOnProof says whether the operator has deleted the Node of a destroyed machine, and nothing before or since has cast doubt on that.
func (w *world) wentOnProof(d *departure) bool {
	if d.by != theOperator || d.machine.exists() || !d.grounds.suffice() {
		return false
	}
	// A machine that was hidden, or shown after its end, may have been seen since the delete.
	if d.maligned || d.machine.outlived || w.hasOtherHeir(d.node) {
		return false
	}
	// So may a clone, which a source takes for the machine.
	if w.anyMachine(func(m *machine) bool { return m != d.machine && m.uuid == d.machine.uuid }) {
		return false
	}
	r := w.etcd.record(d.UID)
	if r == nil {
		// Only a short retention excuses a record that is missing.
		return !w.policies[d.pool].shortRecords
	}
	// The operator may know of more doubts and mass failures than the audit is sure of.
	isDoubted := len(existence.Doubts(r.Status.Sources)) > 0 || r.Status.MassFailure != nil
	return !isDoubted && r.Status.Evidence != v1alpha1.EvidencePresumed
}

// lastCheckWouldPass says whether the policy deletes claims, its cloud can be believed, and the cluster cannot be taken to be in a mass failure.
func (w *world) lastCheckWouldPass(d *departure) bool {
	s := w.policies[d.pool]
	if !s.deletesClaims || !s.sources.hasCloud() {
		return false
	}
	if w.lacksWitness(d.node) || w.cloudMissesReadyNode(d.pool) {
		return false
	}
	return !w.anyNode(func(n *node) bool {
		r := w.etcd.record(n.UID)
		return r != nil && r.Status.MassFailure != nil && r.Status.MassFailure.EndedAt == nil
	})
}
