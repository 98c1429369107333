package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file says what a mass failure is, the slow and plain way.

const (
	// A mass failure takes at least minFailures Nodes. A sudden one takes over massFailurePercent of them within massFailureSpan.
	minFailures        = 3
	massFailurePercent = 30
	massFailureSpan    = 10 * time.Minute
)

// failedWithMany says whether the Node is part of a sudden mass failure, of the whole cluster or of its pool.
func (w *world) failedWithMany(n *node) bool {
	var cluster, pool []*node
	for _, other := range w.etcd.nodes {
		// A machine that has booted under another Node has not failed.
		if other.Health == nodes.NeverReported || w.operator.showsSuccessor(other) {
			continue
		}
		cluster = append(cluster, other)
		if other.pool == n.pool {
			pool = append(pool, other)
		}
	}
	return w.failedWithManyOf(n, cluster) || w.failedWithManyOf(n, pool)
}

// failedWithManyOf says whether a mass failure among those peers began at most massFailureSpan before the Node failed.
func (w *world) failedWithManyOf(n *node, peers []*node) bool {
	failedAt := w.asDated(n).Since
	for _, first := range peers {
		if first.IsReady() {
			continue
		}
		headStart := failedAt.Sub(w.asDated(first).Since)
		if headStart >= 0 && headStart <= massFailureSpan && w.beginsMassFailure(first, peers) {
			return true
		}
	}
	return false
}

// beginsMassFailure says whether too many of the peers failed within massFailureSpan of the first.
func (w *world) beginsMassFailure(first *node, peers []*node) bool {
	start := w.asDated(first).Since
	end := start.Add(massFailureSpan)
	var failures, readyBefore int
	for _, peer := range peers {
		since := w.asDated(peer).Since
		if !peer.IsReady() && since.Before(start) {
			// This peer was down already.
			continue
		}
		failedToo := !peer.IsReady() && !since.After(end)
		if failedToo {
			failures++
		}
		// A kubelet that reports itself unhealthy dates that by its own clock, so the operator may count later Nodes too.
		mayHaveExisted := !peer.Created.After(end) || first.Health == nodes.Unhealthy
		if failedToo || mayHaveExisted {
			readyBefore++
		}
	}
	return failures >= minFailures && failures*100 > massFailurePercent*readyBefore
}

// isInUnendedMassFailure says whether the Node is in a mass failure, sudden or slow, that the operator can know of and that has not ended.
func (w *world) isInUnendedMassFailure(n *node) bool {
	if !w.operator.isUpToDate() {
		return false
	}
	if w.hasFaded(n) {
		return true
	}
	return n.Health == nodes.Silent && w.failedWithMany(n) && !w.mayBeReplaced(n)
}

// mayBeReplaced says whether as many Ready Nodes have joined the pool since the Node failed as the pool has lost from then on.
func (w *world) mayBeReplaced(n *node) bool {
	failedAt := w.markedAt(n)
	var joined, lost int
	for _, other := range w.etcd.nodes {
		if other.pool != n.pool || other.Health == nodes.NeverReported {
			continue
		}
		isNew := other.Created.After(failedAt)
		failedSince := !other.IsReady() && !w.markedAt(other).Before(failedAt)
		if isNew && other.IsReady() {
			joined++
		}
		if !isNew && failedSince {
			lost++
		}
	}
	return joined >= lost
}

// markedAt is when a Node failed, by the control plane's stamp if that is earlier than the operator's date.
func (w *world) markedAt(n *node) time.Time {
	since := w.asDated(n).Since
	if n.Health == nodes.Silent && n.Transition.Before(since) {
		return n.Transition
	}
	return since
}

// isAtFullStrength says whether the pool has a Ready Node for each of its machines, and as many as ever, so that every mass failure is over.
// A machine that was destroyed counts until another has taken its slot.
func (w *world) isAtFullStrength(pool int) bool {
	if w.anyNode(func(n *node) bool { return n.pool != n.machine.pool }) {
		// A Node that has moved to another pool leaves the size of both open.
		return false
	}
	if w.anyNode(func(n *node) bool { return n.pool == pool && n.Health == nodes.Silent && n.markSkew > 0 }) {
		// A failure that is stamped by a fast clock seems to have come after its replacement.
		return false
	}
	isMissing := func(m *machine) bool {
		isWanted := m.exists() || slices.Contains(w.current, m)
		return m.pool == pool && isWanted && !w.hasReadyNode(m)
	}
	return !w.anyMachine(isMissing) && w.readyNodesIn(pool) >= w.mostReady[pool]
}

// noteStrength follows the creation of a Node, or its move into the pool.
// A machine that rejoins before its old Node is marked has two Ready Nodes for a moment.
func (w *world) noteStrength(pool int) {
	strength := 0
	for _, n := range w.etcd.nodes {
		// A Node shows only its last transition. One that recovers, or falls silent later, seems to have been Ready until then.
		maySeemReady := n.Health != nodes.Silent || !n.abandoned()
		if n.pool == pool && maySeemReady {
			strength++
		}
	}
	w.mostReady[pool] = max(w.mostReady[pool], strength)
}

// hasFaded says whether the Node is part of a slow mass failure: its pool has under half of the Ready Nodes that it had before the fade.
func (w *world) hasFaded(n *node) bool {
	if n.Health != nodes.Silent || !w.seemedReadyAtFade(n) || !slices.Contains(w.etcd.readyBeforeFade, n) {
		return false
	}
	readyBefore := 0
	for _, other := range w.etcd.readyBeforeFade {
		// A Node that a person has deleted is no loss.
		stillCounts := w.etcd.holds(other) || other.deletedByOperator
		if other.pool == n.pool && stillCounts && w.seemedReadyAtFade(other) {
			readyBefore++
		}
	}
	readyNow := w.readyNodesIn(n.pool)
	return readyBefore-readyNow >= minFailures && 2*readyNow < readyBefore
}

// seemedReadyAtFade is false for a Node whose failure seems to be older than the fade.
// A stamp from a clock that is far behind is believed if no operator saw the Node fail.
func (w *world) seemedReadyAtFade(n *node) bool {
	return n.IsReady() || !n.waitsFrom().Before(w.etcd.fadeBegan)
}

// mayHaveFaded says whether the pool has lost enough Nodes for the operator to call the next loss a slow mass failure.
func (w *world) mayHaveFaded(pool int) bool {
	// The Node in question is lost too.
	lost := 1
	for _, n := range w.removed {
		if n.deletedByOperator {
			lost++
		}
	}
	return lost >= minFailures && lost > w.readyNodesIn(pool)
}

func (w *world) readyNodesIn(pool int) int {
	ready := 0
	for _, n := range w.etcd.nodes {
		if n.pool == pool && n.IsReady() {
			ready++
		}
	}
	return ready
}
