package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// A kubelet that has lost its Node creates no Lease, but goes on renewing one that exists.
// So a deleted Node's Lease passes to its record, and a renewal then shows that the delete was wrong.

const (
	// The pause before another try to keep a Lease grows from minKeepPause to maxKeepPause.
	minKeepPause = time.Minute
	maxKeepPause = time.Hour
)

// MustKeepLease says whether a drain may not go on to the delete without the Lease. A machine that is only presumed gone is too likely to be back.
func MustKeepLease(status *v1alpha1.NodeCleanupStatus) bool {
	return status.Phase == v1alpha1.PhaseDraining && status.Evidence == v1alpha1.EvidencePresumed
}

// keepLease is the drain's last step that can be undone.
func (p *planner) keepLease() stageResult {
	if p.Status.Evidence == v1alpha1.EvidenceTerminated || p.LeaseRefused {
		return done
	}
	if p.Lease.KeptFor == p.Node.UID {
		return done
	}
	p.action = ActionKeepLease
	return waiting
}

// keepLeaseOfDeleted makes the Lease anew if it is missing, as it is after someone else's delete.
func (s *step) keepLeaseOfDeleted() {
	if !s.lacksKeptLease() {
		return
	}
	if s.Access == nil {
		s.need(NeedAccess)
		return
	}
	if s.LeaseRefused || len(s.Access.MissingToKeepLeases) > 0 {
		s.wakeBy(backOff(s.Now, timeOf(s.Status.DeletedAt), minKeepPause, maxKeepPause))
		return
	}
	if s.Lease == nil {
		// The Lease must not be taken from a Node that has only just registered.
		s.need(NeedLease)
		return
	}
	s.decision.Action = ActionKeepLease
}

func (f *facts) lacksKeptLease() bool {
	if f.Policy == nil || f.Policy.Mode == v1alpha1.ModeDryRun {
		return false
	}
	if !f.SeesLeases || f.KeptLease != nil {
		return false
	}
	// The watch has yet to show a Lease that this pass has kept.
	return f.Lease == nil || f.Lease.KeptFor == ""
}

// leaseBelongsToANode says whether a Lease that is kept is that of a Node which is to stay.
func (f *facts) leaseBelongsToANode() bool {
	if f.KeptLease == nil {
		return false
	}
	if f.Node == nil {
		return f.Namesake != nil
	}
	if f.Status == nil {
		return true
	}
	isOnItsWayOut := f.in(v1alpha1.PhaseDraining) || f.in(v1alpha1.PhaseDeleted)
	return !isOnItsWayOut
}
