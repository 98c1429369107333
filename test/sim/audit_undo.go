package sim

import (
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file checks the writes that undo a delete, and what becomes of the kept Leases.

// auditRestore checks a Node that the operator creates again.
func (w *world) auditRestore(was *departure, sent *nodes.Node) {
	w.auditUndo(was, "restored")
	if !hasAllOf(sent, was.node) && !was.unseen {
		w.violate(getsBack, "%s was restored without its label, its taint or its cordon", was.Name)
	}
	if m := w.kubeletOf(was.Name); m != nil && !was.wasUsedBy(m) {
		w.auditRestoreForStranger(was, m)
	}
	holder := w.holderOf(sent.PodCIDRs)
	if holder != nil && w.operator.inFlight == 0 {
		w.violate(sharedCIDR, "%s was restored with the pod CIDR of %s", was.Name, holder.Name)
	}
}

// auditRestoreForStranger judges a restore that gives an old Node to the kubelet of a new installation.
// That is allowed only if the kubelet has had a Node of its own, of which the API server and the operator have no trace.
func (w *world) auditRestoreForStranger(was *departure, m *machine) {
	own := w.etcd.departureOf(m.lastNode)
	if m.mayRegister || (own != nil && !own.unseen) {
		w.violate(strangerInherits, "%s was restored for %s, which is a new installation", was.Name, m.id)
	}
	w.tally.RestoredForStranger++
}

// auditGiveBack checks that a Node which has registered may have what an earlier one had.
func (w *world) auditGiveBack(n *node, was *departure) {
	w.auditUndo(was, "given back its labels")
	if n.registeredBy != was.describes() && n.describes() != was.describes() {
		w.violate(strangerInherits, "%s was given what the Node of another installation had", n.Name)
	}
	w.tally.GivenBack++
}

// auditUndo checks that the policy lets the operator undo a delete, and that no person may have meant the delete.
func (w *world) auditUndo(was *departure, step string) {
	if cause := w.policyCause(was); cause != noCause {
		w.violate(meantDelete, "%s was %s: %s", was.Name, step, cause)
	}
	if was.phase == v1alpha1.PhaseDraining {
		// Nothing tells another's delete during a drain from the operator's own.
		return
	}
	if was.by == cloudController && was.unseen {
		// The announcement is all that the operator knows of this delete.
		return
	}
	if cause := was.meantBecause(); cause != noCause {
		w.violate(meantDelete, "%s was %s: %s", was.Name, step, cause)
	}
}

// hasAllOf says whether a Node has all that an administrator had given to an earlier one.
func hasAllOf(summary *nodes.Node, earlier *node) bool {
	if earlier.isCordonedByHand() && !summary.Cordoned {
		return false
	}
	if earlier.Labels.Has(dedicated) && !summary.Labels.Has(dedicated) {
		return false
	}
	return !slices.Contains(earlier.Taints, dedicatedTaint) || slices.Contains(summary.Taints, dedicatedTaint)
}

// auditLeaseBeforeDelete checks that the Lease will outlive the Node. A cloud that shows the machine destroyed makes that needless.
func (w *world) auditLeaseBeforeDelete(n *node) {
	r := w.etcd.record(n.UID)
	if r == nil || r.Status.Evidence == v1alpha1.EvidenceTerminated {
		return
	}
	if l := w.etcd.lease(n.Name); l == nil || l.keptFor != n.UID || l.ownerRecord != r.UID {
		w.violate(leaseIsKept, "%s was deleted before its Lease had passed to its record", n.Name)
	}
}

// auditLeaseOfRecord checks that the deletion of a record takes no Lease from a Node.
func (o *operator) auditLeaseOfRecord(r *record) {
	l := o.etcd.lease(r.Spec.NodeName)
	n := o.etcd.named(r.Spec.NodeName)
	if l == nil || n == nil || o.inFlight > 0 {
		return
	}
	if l.ownerRecord == r.UID && l.ownerNode != n.UID {
		o.violate(leaseStays, "the record of an earlier %s took the Node's Lease with it", n.Name)
	}
}

// auditLeasesAtRest checks the Leases once every Node is settled.
func (w *world) auditLeasesAtRest() {
	for _, l := range w.etcd.leases {
		hasNode := w.etcd.named(l.name) != nil
		isKept := l.keptFor != "" || l.ownerRecord != ""
		if hasNode && isKept {
			w.violate(leaseStays, "the Lease of %s is still kept, although the Node exists", l.name)
		}
		if !hasNode && w.etcd.ownerRecordOf(l) == nil && !l.awaitsCollector {
			w.violate(leaseStays, "the Lease of %s has neither a Node nor a record", l.name)
		}
	}
}
