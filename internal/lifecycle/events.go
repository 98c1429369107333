package lifecycle

import (
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

const (
	// announcementLag is how long after a cloud controller's delete its event may reach the API server.
	announcementLag = 5 * time.Second
	// announcedWithin is how close to the delete of a Ready Node an announcement must be. An earlier one was refused, by a shield.
	announcedWithin = time.Minute
)

// NodeEvents is what the events about a deleted Node's name say.
type NodeEvents struct {
	// Deleter is the cloud controller that last announced this Node's deletion, at AnnouncedAt. It is empty if none has.
	Deleter     string
	AnnouncedAt time.Time
	// KubeletStart is the last start of a kubelet under that name, or zero.
	KubeletStart KubeletStart
}

// KubeletStart is when a kubelet started by its own clock, and when the API server heard of that.
type KubeletStart struct{ At, HeardAt time.Time }

// awaitAnnouncement finds out whether it was a cloud controller that deleted a Node which a person might have.
// Events last only an hour, and the machine may be away for longer.
func (s *step) awaitAnnouncement() {
	deletedAt := timeOf(s.Status.DeletedAt)
	if !s.mayHaveBeenAnnounced() || s.Now.Sub(deletedAt) > announcedWithin {
		return
	}
	if s.Events == nil {
		s.need(NeedEvents)
		return
	}
	s.weighAnnouncement()
	if lastLook := deletedAt.Add(announcementLag); s.mayHaveBeenAnnounced() && s.Now.Before(lastLook) {
		s.wakeBy(lastLook)
	}
}

// mayHaveBeenAnnounced says whether an announcement would let the policy undo the delete.
func (f *facts) mayHaveBeenAnnounced() bool {
	if !f.Status.DeletedByOther || f.Status.Undo == v1alpha1.UndoByPolicy {
		return false
	}
	if f.Departed == nil || deliberate(f.Departed) {
		return false
	}
	// A cloud controller goes by its cache, and so can delete a Node that has just become Ready.
	justReady := f.Departed.IsReady() && f.Namesake == nil && !f.HasSuccessor
	return f.Status.Undo == v1alpha1.UndoOnCommand || justReady
}

func (s *step) weighAnnouncement() {
	if !s.mayHaveBeenAnnounced() || s.Events.Deleter == "" {
		return
	}
	if s.Departed.IsReady() && s.Status.DeletedAt.Sub(s.Events.AnnouncedAt) > announcedWithin {
		return
	}
	s.Status.Undo = v1alpha1.UndoByPolicy
}

// kubeletHasRestarted says whether the kubelet that renews the Lease has started since the deleted Node's did.
// Such a kubelet registers by itself, and may be that of a new machine.
func (f *facts) kubeletHasRestarted() bool {
	start := f.Events.KubeletStart
	// The first test alone would pass for a start whose event was held up, and the second alone for a kubelet whose clock is ahead.
	return start.HeardAt.After(f.lastKnownToExist()) && start.At.After(f.Departed.Created)
}

// lastKnownToExist bounds the time of the delete from below. DeletedAt is late if the operator stopped between its delete and the record of that.
func (f *facts) lastKnownToExist() time.Time {
	if f.Status.DeletedByOther || f.Status.LastGoneAt == nil {
		return f.Status.DeletedAt.Time
	}
	return earliest(f.Status.DeletedAt.Time, f.Status.LastGoneAt.Time)
}
