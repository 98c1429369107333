package lifecycle

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// afterDeletion handles a Node that is deleted, by us or by anyone.
func (s *step) afterDeletion() {
	if !s.in(v1alpha1.PhaseDeleted) && !s.in(v1alpha1.PhaseRestored) {
		if !s.deletionIsWorthARecord() {
			s.dropRecord()
			return
		}
		if need := s.needToRecordDeletion(); need != NeedNothing {
			s.need(need)
			return
		}
		s.recordDeletion()
	}
	if s.Node != nil {
		s.awaitFinalizer()
		return
	}
	if !s.mayExpire() {
		s.followDeleted()
	}
	// The last stranded pod may just have been put right.
	if s.mayExpire() && s.decision.Action == ActionNone {
		s.dropRecord()
	}
}

// followDeleted looks after a deleted Node's machine and leftovers, for as long as the record stays.
func (s *step) followDeleted() {
	if s.Status.Reason == v1alpha1.ReasonFinalizerPending {
		s.describeDeletion()
	}
	if !s.in(v1alpha1.PhaseRestored) {
		s.watchForReturn()
	}
	if !s.lacksFact() && s.decision.Action == ActionNone {
		s.followLeftovers()
	}
	if s.Now.Before(s.expiry()) {
		s.wakeBy(s.expiry())
	}
}

func (s *step) awaitFinalizer() {
	s.Status.Reason = v1alpha1.ReasonFinalizerPending
	s.Status.Message = "The Node was deleted once. " + s.finalizerAdvice()
	if !s.Node.IsReady() {
		s.decision.Marks = s.Node.Marks
	}
}

// lastKnownNode is nil if the Node went while nothing was watching.
func (f *facts) lastKnownNode() *nodes.Node { return cmp.Or(f.Node, f.Departed) }

func (f *facts) deletionIsWorthARecord() bool {
	departed := f.lastKnownNode()
	if departed == nil {
		return false
	}
	wasSuspect := !f.in("") && !departed.IsReady()
	if wasSuspect {
		return true
	}
	// Otherwise the record only serves a restore, which needs a manifest, and which nobody wants after a scale-down.
	if departed.Manifest == nil {
		return false
	}
	return !deliberate(departed) || departed.OptOut.Active(f.Now)
}

func (f *facts) needToRecordDeletion() Need {
	switch {
	case f.Lease == nil && f.Record != nil:
		// Only the API server can say that a Node is gone: a cache may lag behind the record.
		return NeedLease
	case f.Workload == nil && f.Policy != nil && !f.in(v1alpha1.PhaseDraining):
		// Our own drain has seen what the Node leaves. After someone else's delete, that has yet to be seen.
		return NeedWorkload
	}
	return NeedNothing
}

// recordDeletion moves the record to Deleted.
func (s *step) recordDeletion() {
	departed := s.lastKnownNode()
	if departed.IsReady() {
		*s.Status = v1alpha1.NodeCleanupStatus{}
	} else if s.in("") {
		s.Status.NotReadySince = stamp(departed.Since)
	}
	if s.in("") && s.Policy != nil {
		s.Status.Policy = s.Policy.Name
	}
	s.Status.DeletedByOther = !s.in(v1alpha1.PhaseDraining)
	if s.Status.DeletedByOther && departed.Manifest != nil {
		s.Status.Manifest = &runtime.RawExtension{Raw: departed.Manifest}
	}
	if s.Status.DeletedByOther && s.Workload != nil {
		s.setLeftovers(listLeftovers(departed, s.Workload.Inventory.Take(departed), s.Workload.Inventory.TakeAttachments()))
	}
	s.Status.Undo = undoOf(s.Status, departed)
	s.Status.Phase = v1alpha1.PhaseDeleted
	s.Status.DeletedAt = stamp(s.Now)
	s.setHolds(nil)
	s.clearForecast()
	s.describeDeletion()
	// Those answers were about a Node that existed.
	s.forgetAnswers()
}

// undoOf says who may undo a delete that has just been seen. A cloud controller's announcement can add to that later.
func undoOf(status *v1alpha1.NodeCleanupStatus, departed *nodes.Node) v1alpha1.Undo {
	if status.Evidence == v1alpha1.EvidenceTerminated {
		return ""
	}
	if !status.DeletedByOther {
		return v1alpha1.UndoByPolicy
	}
	if deliberate(departed) || departed.IsReady() {
		return ""
	}
	// A Node that went unseen may have come back, and been drained, before it was deleted.
	if departed.IsSilent() && !departed.WentUnseen {
		return v1alpha1.UndoByPolicy
	}
	return v1alpha1.UndoOnCommand
}

// deliberate says whether whoever deleted the Node had taken it out of service first.
func deliberate(departed *nodes.Node) bool {
	cordonedByOther := departed.Cordoned && !departed.Marks.Cordon
	if cordonedByOther || departed.ScalingDown {
		return true
	}
	disrupted := slices.ContainsFunc(departed.Taints, func(t corev1.Taint) bool { return t.Key == nodes.TaintDisrupted })
	return disrupted && departed.IsReady()
}

func (s *step) describeDeletion() {
	if s.Status.DeletedByOther {
		s.Status.Reason = v1alpha1.ReasonNodeRemoved
		s.Status.Message = s.describeOthersDeletion()
	} else {
		s.Status.Reason = s.decisive().Reason
		s.Status.Message = s.describeOwnDeletion()
	}
}

func (f *facts) describeOthersDeletion() string {
	if departed := f.lastKnownNode(); departed != nil && departed.IsReady() {
		return "Someone else deleted the Node while it was Ready. If that was a mistake, run: kubectl node-cleanup restore " + departed.Name
	}
	return "Someone else deleted the Node while it was NotReady."
}

func (f *facts) describeOwnDeletion() string {
	status := f.Status
	message := fmt.Sprintf("%s The Node was deleted after %d such answers in a row, from %s to %s.",
		quote(f.decisive()), status.Confirmations, text.Time(timeOf(status.FirstGoneAt)), text.Time(timeOf(status.LastGoneAt)))
	if f.hasWeighedRetirement() {
		message = f.quoteWithRetirement() + " The Node was deleted on a person's word, once no source saw its machine run and its Lease stood still."
	}
	if status.Drain != nil && status.Drain.EtcdMember != "" {
		message += " Its etcd member " + status.Drain.EtcdMember + " was removed."
	}
	if len(status.LeftBehind) > 0 {
		message += " Left behind: " + firstLeftBehind(status.LeftBehind) + "."
	}
	return message
}

func (f *facts) finalizerAdvice() string {
	const format = "The finalizer %s still holds it. Look at the controller that owns the finalizer; node-cleanup removes none."
	return fmt.Sprintf(format, f.Node.Finalizers)
}
