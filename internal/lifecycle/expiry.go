package lifecycle

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

const (
	// keepOrphansFor applies to a record whose policy is gone.
	keepOrphansFor = 168 * time.Hour
	// recentFor is how long a deleted Node counts among a day's losses, with an hour to spare.
	recentFor = lossWindow + time.Hour
)

// IsRecentDeletion is false once nothing but a return of its machine calls for a record's Node. One with leftovers stays recent.
func IsRecentDeletion(status *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	if status.DeletedAt != nil && len(status.Leftovers) > 0 {
		return true
	}
	return status.Phase == v1alpha1.PhaseDeleted && now.Sub(timeOf(status.DeletedAt)) < recentFor
}

// mayExpire is false, however old the record, while that is all that tells of a stranded pod, or of claims that are half deleted.
func (f *facts) mayExpire() bool {
	if f.Now.Before(f.expiry()) {
		return false
	}
	return !slices.ContainsFunc(f.Status.Leftovers, func(leftover v1alpha1.Leftover) bool {
		return leftover.Stranded || leftover.Deletion == v1alpha1.DeletionStarted
	})
}

// expiry is when a deleted Node's record goes.
func (f *facts) expiry() time.Time {
	keep := keepOrphansFor
	if f.Policy != nil {
		keep = f.Policy.KeepRecordsFor
	}
	deletedAt := timeOf(f.Status.DeletedAt)
	if deletedAt.Before(f.RecordsFrom) {
		// Newer records have taken all of the room that --max-records gives.
		keep = 0
	}
	if f.Status.RestoredAt != nil {
		// Restores are counted from records.
		return latest(deletedAt.Add(keep), f.Status.RestoredAt.Add(restoreWindow))
	}
	return deletedAt.Add(keep)
}

// OnlyAwaitsExpiry says whether a record is so old that no limit counts it, and it has nothing to report.
func OnlyAwaitsExpiry(status *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	if status.Phase != v1alpha1.PhaseDeleted && status.Phase != v1alpha1.PhaseRestored {
		return false
	}
	if status.DeletedAt == nil || status.WriteFailure != nil || status.Reason == v1alpha1.ReasonFinalizerPending {
		return false
	}
	if status.RestoredAt != nil && now.Sub(status.RestoredAt.Time) < restoreWindow {
		return false
	}
	if IsWithoutNode(status) || len(status.Leftovers) > 0 {
		return false
	}
	return now.Sub(latest(status.DeletedAt.Time, timeOf(status.ReturnedAt))) >= recentFor
}

// LongestKeeper returns the policy for an old record whose own is gone, or nil if none keeps records for longer than keepOrphansFor.
// The Node's labels are no longer at hand, so any policy may be the one that now selects it.
func LongestKeeper(policies policy.Set) *policy.Policy {
	var keeper *policy.Policy
	longest := keepOrphansFor
	for _, p := range policies {
		if p.KeepRecordsFor > longest {
			keeper = p
			longest = p.KeepRecordsFor
		}
	}
	return keeper
}
