package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// successorCountedWithin is how long after a Node has become Ready the ClusterState surely shows it.
const successorCountedWithin = 15 * time.Second

// succession returns the Ready Node that runs on the Node's machine, or nil.
func (f *facts) succession() *existence.Succession {
	succession := f.ClusterState.successions[f.Node.UID]
	if succession == nil {
		return nil
	}
	var lastRenewal time.Time
	if f.Lease != nil {
		lastRenewal = f.Lease.Written
	}
	if !succession.IsSure(f.Node, lastRenewal) {
		return nil
	}
	return succession
}

// successorDueAt is when a successor that has come since the last check calls for another. It is zero if none does.
func (f *facts) successorDueAt(lastCheck time.Time) time.Time {
	succession := f.ClusterState.successions[f.Node.UID]
	if succession == nil {
		return time.Time{}
	}
	due := succession.Successor.Since.Add(successorCountedWithin)
	if !lastCheck.Before(due) {
		return time.Time{}
	}
	return due
}

// hasBootedAgain says whether the machine has booted under a newer Node, so that its old containers are dead.
func (f *facts) hasBootedAgain() bool { return existence.HasBootedAgain(f.Status.Sources) }

// itsMassFailure returns the mass failure that casts doubt on the evidence, or nil. A machine that is seen to have booted again is in none.
func (f *facts) itsMassFailure() *v1alpha1.MassFailure {
	if f.Status.MassFailure == nil || f.hasBootedAgain() {
		return nil
	}
	return f.Status.MassFailure
}
