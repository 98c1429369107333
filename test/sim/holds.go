package sim

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// This file says, from the truth, which holds must keep the operator from a Node.

// forbidden returns the hold that forbids any write to the Node but an undoing. No approval lifts such a hold.
func (w *world) forbidden(n *node) v1alpha1.Hold {
	s := w.policies[n.pool]
	switch {
	case n.OptOut.Always || w.Now().Before(n.OptOut.Until):
		return v1alpha1.HoldOptedOut
	case s.isInactive():
		return v1alpha1.HoldDryRun
	case w.rival && n.pool == 0:
		return v1alpha1.HoldPolicyConflict
	}
	return ""
}

// holdOn returns a hold that truly applies to the Node, and that nobody has approved.
func (w *world) holdOn(n *node) v1alpha1.Hold {
	if hold := w.forbidden(n); hold != "" {
		return hold
	}
	if w.operator.isUpToDate() && w.endangersControlPlane(n) {
		return v1alpha1.HoldControlPlane
	}

	s := w.policies[n.pool]
	presumed := w.onlyPresumed(n)
	mayStillWrite := presumed || n.isHiddenInMassFailure()
	hasStorage := n.HasVolumes || n.machine.has(localVolume)
	budgetRefuses := !n.evicted && n.machine.has(strictBudget)
	for _, check := range []struct {
		hold    v1alpha1.Hold
		applies bool
	}{
		{v1alpha1.HoldAwaitingApproval, s.mode == v1alpha1.ModeManual},
		{v1alpha1.HoldControlPlane, s.keepsControlPlane(n, presumed)},
		{v1alpha1.HoldManagedElsewhere, s.keepsManaged(n, presumed)},
		{v1alpha1.HoldStorage, mayStillWrite && hasStorage},
		{v1alpha1.HoldMassFailure, presumed && w.isInUnendedMassFailure(n)},
		{v1alpha1.HoldDisruptionBudget, presumed && budgetRefuses},
		{v1alpha1.HoldRateLimited, w.deletionsInLastHour(n.pool) >= s.perHour},
	} {
		if check.applies && !n.isApproved(check.hold) {
			return check.hold
		}
	}
	return ""
}

func (n *node) isApproved(hold v1alpha1.Hold) bool {
	return slices.Contains(n.approved, hold) || n.goesByRetirement()
}

// onlyPresumed says whether nothing better than a presumption can speak against the Node.
func (w *world) onlyPresumed(n *node) bool {
	if len(n.looks) == 0 {
		return false
	}
	last := n.looks.last()
	if last.succeeded || last.retired {
		return false
	}
	if !last.byCloud {
		// Of the other sources, only a BMC that says Off does more than presume.
		return !last.off || last.reassigned
	}
	if n.nativeID() != "" || last.remembered {
		// The cloud was asked for the machine's id.
		return false
	}
	// A miss by name or address is a presumption, unless a machine with that name or address is off, or backs a successor.
	return !last.off && !w.hasOtherHeir(n)
}

// endangersControlPlane says whether the Node is a control plane that must wait: for another to be Ready, or for another to finish leaving.
func (w *world) endangersControlPlane(n *node) bool {
	if !n.ControlPlane {
		return false
	}
	if !w.hasReadyControlPlane() {
		return true
	}
	if n.Marks.Cordon || n.Cordoned {
		// The Node may be the one whose turn it is.
		return false
	}
	return w.anyNode(func(other *node) bool { return other != n && other.ControlPlane && other.Marks.Cordon })
}

func (w *world) hasReadyControlPlane() bool {
	return w.anyNode(func(n *node) bool { return n.ControlPlane && n.IsReady() })
}

// keepsControlPlane says whether the Node is a control plane that the policy does not let go on such evidence.
func (s settings) keepsControlPlane(n *node, presumed bool) bool {
	return n.ControlPlane && (!s.deleteControlPlanes || presumed)
}

// keepsManaged says whether the Node is another controller's, and the policy does not let that go on such evidence.
func (s settings) keepsManaged(n *node, presumed bool) bool {
	return n.Markers == karpenterMarkers && (!s.deleteManaged || presumed)
}

// isHiddenInMassFailure says whether the cloud hides the machine of a Node that failed with many others.
func (n *node) isHiddenInMassFailure() bool {
	if !n.inMassFailure || len(n.looks) == 0 {
		return false
	}
	last := n.looks.last()
	if last.off || last.succeeded {
		return false
	}
	if last.superseded && n.machine.bootID() != n.BootID {
		// The cloud does not hide the machine, but shows that it has booted under another Node.
		return false
	}
	return n.machine.exists() && !n.takenOver
}

// deletion is one that counts against a pool's rate limit.
type deletion struct {
	pool int
	at   time.Time
}

func (w *world) deletionsInLastHour(pool int) int {
	deletions := 0
	for _, d := range w.etcd.deletions {
		if d.pool == pool && w.Now().Sub(d.at) < time.Hour {
			deletions++
		}
	}
	return deletions
}
