package sim

import "nodecleanup.dev/node-cleanup/api/v1alpha1"

// This file names what has kept a dead Node from going by itself, so that the reported shares can be explained.

func (w *world) whyUncleaned(n *node) string {
	if n.goesByRetirement() {
		return "retired"
	}
	r := w.etcd.record(n.UID)
	if r == nil || r.Status.Phase == v1alpha1.PhaseDraining {
		return "approved"
	}
	reason := string(r.Status.Reason)
	if n.machine.exists() {
		return reason + w.describeRejoining(n)
	}
	if r.Status.Reason == v1alpha1.Reason(v1alpha1.HoldStorage) && r.Status.Evidence == v1alpha1.EvidenceAbsent {
		return reason + ", after a mass failure"
	}
	return reason
}

func (w *world) hasReadyNode(m *machine) bool {
	n := w.etcd.named(m.nodeName)
	return n != nil && n.machine == m && n.IsReady()
}

// describeRejoining says what sets the Node's case apart from a plain reinstall, or is empty.
func (w *world) describeRejoining(n *node) string {
	m := n.machine
	switch {
	case !w.hasReadyNode(m):
		return ", and the machine has no Ready Node"
	case n.takenOver:
		return ", and the Node had been taken over"
	case m.bootID() == n.BootID:
		return ", with no boot"
	case m.address != n.Addresses[0]:
		return ", at a new address"
	}
	return ""
}
