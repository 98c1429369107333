package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
	"nodecleanup.dev/node-cleanup/internal/text"
)

const (
	// followOursFor is how long a machine is looked for after our own delete.
	followOursFor = 24 * time.Hour
	// followOthersFor outlasts a cloud's eventual consistency, and the lag of Talos's members.
	followOthersFor = time.Hour
	// keepOrphansFor applies to a record whose policy is gone.
	keepOrphansFor = 168 * time.Hour
)

// MayBeFollowed is false once a record's Node is no longer needed to look for its machine.
func MayBeFollowed(status *v1alpha1.NodeCleanupStatus, now time.Time) bool {
	if status.Phase != v1alpha1.PhaseDeleted {
		return false
	}
	// The extra hour lets the answer to the last look come in.
	return now.Sub(timeOf(status.DeletedAt)) < followOursFor+time.Hour
}

// OnlyAwaitsExpiry says whether a record is so old that no limit counts it, and its machine is no longer looked for.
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
	return now.Sub(status.DeletedAt.Time) >= followOursFor+time.Hour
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

// afterDeletion handles a Node that is deleted, by us or by anyone.
func (s *step) afterDeletion() {
	switch {
	case s.in(v1alpha1.PhaseDeleted), s.in(v1alpha1.PhaseRestored):
	case !s.deletionIsWorthARecord():
		s.Status = nil
		return
	case s.Lease == nil && s.Record != nil:
		// Only the API server can say that a Node is gone: a cache may lag behind the record.
		s.Need = NeedLease
		return
	default:
		s.recordDeletion()
	}
	status := s.Status
	if s.Node != nil {
		status.Reason, status.Message = v1alpha1.ReasonFinalizerPending, "The Node was deleted once. "+s.finalizerAdvice()
		if !s.Node.IsReady() {
			s.Marks = s.Node.Marks
		}
		return
	}
	if !s.Now.Before(s.expiry()) {
		s.Status = nil
		return
	}
	if status.Reason == v1alpha1.ReasonFinalizerPending {
		s.describeDeletion()
	}

	switch {
	case s.in(v1alpha1.PhaseRestored):
	case s.Namesake == nil:
		s.follow()
	case s.Record != nil && s.Namesake.RestoredFrom == s.Record.Name:
		MarkRestored(status, s.Now)
	case s.returned():
		status.Reason, status.Message = v1alpha1.ReasonRejoined, "The machine was found running after the Node's deletion, and a Node of that name has registered since."
	}
	s.wakeBy(s.expiry())
}

func (s *step) deletionIsWorthARecord() bool {
	departed := cmp.Or(s.Node, s.Departed)
	if departed == nil || !s.in("") && !departed.IsReady() {
		return departed != nil
	}
	return departed.Manifest != nil && (!deliberate(departed) || departed.OptOut.Active(s.Now))
}

// recordDeletion moves the record to Deleted.
func (s *step) recordDeletion() {
	status, departed := s.Status, cmp.Or(s.Node, s.Departed)
	if departed.IsReady() {
		*status = v1alpha1.NodeCleanupStatus{}
	} else if s.in("") {
		status.NotReadySince = stamp(departed.Since)
	}
	if s.in("") && s.Policy != nil {
		status.Policy = s.Policy.Name
	}
	if departed.Manifest != nil && !s.in(v1alpha1.PhaseDraining) {
		status.Manifest = &runtime.RawExtension{Raw: departed.Manifest}
	}
	status.DeletedByOther = !s.in(v1alpha1.PhaseDraining)
	s.setHolds(nil)
	s.setEarliest(nil)
	status.Phase, status.DeletedAt = v1alpha1.PhaseDeleted, stamp(s.Now)
	s.describeDeletion()
	// That answer was about a Node that existed.
	s.Answer, s.AskedAt = nil, time.Time{}
}

// deliberate says whether whoever deleted the Node had taken it out of service first.
func deliberate(departed *nodes.Node) bool {
	disrupted := slices.ContainsFunc(departed.Taints, func(t corev1.Taint) bool { return t.Key == nodes.TaintDisrupted })
	return departed.Cordoned && !departed.Marks.Cordon || departed.ScalingDown || disrupted && departed.IsReady()
}

func (s *step) describeDeletion() {
	status := s.Status
	if status.DeletedByOther {
		status.Reason, status.Message = v1alpha1.ReasonNodeRemoved, "Someone else deleted the Node while it was NotReady."
		if departed := cmp.Or(s.Node, s.Departed); departed != nil && departed.IsReady() {
			status.Message = "Someone else deleted the Node while it was Ready. If that was a mistake, run: kubectl node-cleanup restore " + departed.Name
		}
		return
	}
	decisive := existence.Decisive(status.Sources)
	status.Reason = decisive.Reason
	status.Message = fmt.Sprintf("%s The Node was deleted after %d verdicts in a row, from %s to %s.",
		quote(decisive), status.Confirmations, text.Time(timeOf(status.FirstGoneAt)), text.Time(timeOf(status.LastGoneAt)))
	if status.Drain != nil && status.Drain.EtcdMember != "" {
		status.Message += " Its etcd member " + status.Drain.EtcdMember + " was removed."
	}
	if len(status.LeftBehind) > 0 {
		status.Message += " Left behind: " + firstLeftBehind(status.LeftBehind) + "."
	}
}

func (s *step) finalizerAdvice() string {
	return fmt.Sprintf("The finalizer %s still holds it. Look at the controller that owns the finalizer; node-cleanup removes none.", strings.Join(s.Node.Finalizers, ", "))
}

func (s *step) expiry() time.Time {
	keep := keepOrphansFor
	if s.Policy != nil {
		keep = s.Policy.KeepRecordsFor
	}
	expiry := timeOf(s.Status.DeletedAt)
	if !expiry.Before(s.RecordsFrom) {
		expiry = expiry.Add(keep)
	}
	if s.Status.RestoredAt != nil {
		return latest(expiry, s.Status.RestoredAt.Add(restoreWindow))
	}
	return expiry
}

func (s *step) returned() bool {
	return s.Status.Reason == v1alpha1.ReasonMachineReturned || s.Status.Reason == v1alpha1.ReasonDeletedByOther
}

// follow keeps looking for the machine of a deleted Node, in case the delete was wrong.
func (s *step) follow() {
	status, deletedAt := s.Status, timeOf(s.Status.DeletedAt)
	if s.Policy == nil || s.Departed == nil || !s.Findable {
		return
	}
	interval, span := s.Policy.Interval, followOursFor
	switch {
	case status.DeletedByOther && (deliberate(s.Departed) || s.Departed.IsReady()), !status.DeletedByOther && status.Evidence == v1alpha1.EvidenceTerminated:
		return
	case status.DeletedByOther && !s.returned():
		interval, span = min(interval, 30*time.Second), followOthersFor
	}
	if s.Answer != nil {
		s.weighReturn()
	}

	last := s.lastAsked()
	if last.IsZero() && !status.DeletedByOther && s.Now.Sub(deletedAt) < interval {
		last = deletedAt
	}
	next := backOff(last, deletedAt, interval, span/12)
	if s.Action == ActionNone && s.Now.Before(deletedAt.Add(span)) {
		if s.askAt(next, false); s.Ask != nil {
			s.Ask = &existence.Question{Node: s.Departed, Prior: status.Sources, Deleted: true}
			if !status.DeletedByOther && !s.returned() {
				// A recent list will do, or any since the last look, so a busy pool's deleted Nodes cost almost no calls.
				s.Ask.ListedSince = latest(s.Now.Add(-max(s.Now.Sub(last), 3*interval)), deletedAt).Add(time.Nanosecond)
			}
		}
	}
}

func (s *step) weighReturn() {
	status := s.Status
	if !s.Answer.Returned {
		if verdict := existence.Decisive(s.Answer.Sources).Verdict; s.returned() && verdict != v1alpha1.VerdictUnknown {
			s.describeDeletion()
		}
		return
	}
	status.Reason = v1alpha1.ReasonMachineReturned
	who := "The Node was deleted"
	if status.DeletedByOther {
		status.Reason, who = v1alpha1.ReasonDeletedByOther, "Someone else deleted the Node"
	}
	advice := "To create it again, run: kubectl node-cleanup restore " + s.Departed.Name
	switch {
	case s.losesFight() && s.Record != nil && s.Record.Status.Reason == status.Reason:
		// The events that name the deleter do not last.
		return
	case s.losesFight() && s.Deleter == nil:
		s.Need = NeedDeleter
		return
	case s.losesFight():
		advice = fmt.Sprintf("It was deleted again within minutes of its restore, %s, so it is not restored by itself. %s Then run: kubectl node-cleanup restore %s",
			deleterClause(*s.Deleter), ShieldAdvice, s.Departed.Name)
	case s.RestoreRefusal != "":
		advice = "It was not restored: " + text.Sentence(s.RestoreRefusal)
	case s.Policy.Spec.Restore == v1alpha1.RestoreAutomatic && s.Policy.Mode != v1alpha1.ModeDryRun && s.hasFreshAnswer():
		s.Action = ActionRestore
		if s.Record != nil && s.Record.Status.Reason == status.Reason {
			// The last refusal stands until this attempt has an outcome.
			return
		}
	}
	status.Message = fmt.Sprintf("%s, but its machine runs, and a running kubelet does not register again. %s %s",
		who, quote(existence.Decisive(s.Answer.Sources)), advice)
}
