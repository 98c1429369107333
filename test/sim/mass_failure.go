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
