package lifecycle

import (
	"fmt"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// restoreRetry is the pause before a restore that was refused, or that a policy did not allow, is considered again.
const restoreRetry = 30 * time.Second

// watchForReturn waits for a deleted Node's machine to show that the delete was wrong, until another Node has the name.
func (s *step) watchForReturn() {
	if s.hasReturned() && s.Status.Undo == "" {
		// An earlier release stored the report, on a source's word. The kubelet has yet to confirm it.
		s.Status.Undo = v1alpha1.UndoOnCommand
	}
	s.awaitAnnouncement()
	switch {
	case s.lacksFact():
		return
	case s.Namesake != nil:
		s.meetNamesake()
	case s.Status.Undo == "":
		return
	case s.HasSuccessor:
		s.stopWaiting()
	case s.KeptLease != nil && s.KeptLease.IsRenewed(s.Now):
		s.reportReturn()
	default:
		s.awaitRenewal()
	}
}

// hasReturned says whether the record tells of a kubelet that runs although its Node is deleted.
func (f *facts) hasReturned() bool { return IsWithoutNode(f.Status) }

// stopWaiting ends the wait for the machine, and any report that it runs.
func (s *step) stopWaiting() {
	s.Status.Undo = ""
	if s.tellsOfAKubelet() {
		s.describeDeletion()
	}
}

// tellsOfAKubelet says whether the record tells of any kubelet that renews the kept Lease, the deleted Node's or a new one.
func (f *facts) tellsOfAKubelet() bool {
	return f.hasReturned() || f.Status.Reason == v1alpha1.ReasonKubeletStarted
}

func (s *step) awaitRenewal() {
	if s.tellsOfAKubelet() && s.KeptLease != nil {
		if s.Now.Before(s.KeptLease.SilentAt()) {
			// The watch is new, as after a restart, and has yet to see the renewals.
			s.wakeBy(s.KeptLease.SilentAt())
		} else {
			s.describeDeletion()
		}
	}
	s.keepLeaseOfDeleted()
	if !s.lacksFact() && s.decision.Action == ActionNone {
		s.lookForMachine()
	}
}

// reportReturn says that the kubelet runs with no Node, and restores the Node if the policy may.
func (s *step) reportReturn() {
	s.wakeBy(s.Now.Add(restoreRetry))
	if s.returnIsReported() && (!s.mayRestore() || s.losesFight()) {
		// The events that name the deleter do not last, so the first report stands.
		return
	}
	if s.Status.Reason == v1alpha1.ReasonKubeletStarted {
		// Nor does the event of a start. A new machine that cannot register must not get the old Node an hour later.
		return
	}
	if need := s.needForReturn(); need != NeedNothing {
		s.need(need)
		return
	}
	if s.Departed == nil {
		s.sayReturned("Its record holds no manifest, so " + reregister + ".")
		return
	}
	if s.kubeletHasRestarted() {
		s.Status.Reason = v1alpha1.ReasonKubeletStarted
		s.Status.Message = "A kubelet has started under the deleted Node's name, and registers a Node of its own. If that does not happen, look at its log."
		return
	}
	s.weighAnnouncement()

	command := "kubectl node-cleanup restore " + s.Departed.Name
	switch {
	case s.losesFight():
		const format = "It was deleted again within minutes of its restore, %s, so it is not restored by itself. %s Then run: %s"
		s.sayReturned(fmt.Sprintf(format, deleterClause(s.Events.Deleter), ShieldAdvice, command))
	case s.Status.Undo == v1alpha1.UndoOnCommand:
		s.sayReturned("A person may have meant that, so it is not restored by itself. To create it again, run: " + command)
	case !s.mayRestore():
		s.sayReturned("To create it again, run: " + command)
	case s.RestoreRefusal != "":
		s.sayReturned("It was not restored: " + text.Sentence(s.RestoreRefusal))
	default:
		s.restore()
	}
}

func (s *step) restore() {
	s.decision.Action = ActionRestore
	if failure := s.Status.WriteFailure; failure != nil {
		s.sayReturned("Creating it again keeps failing: " + text.Sentence(failure.Message))
		return
	}
	// The last refusal stands until this attempt has an outcome.
	if !s.returnIsReported() {
		s.sayReturned("It is being created again.")
	}
}

// returnIsReported says whether the record tells of a kubelet that has itself been seen to renew its Lease.
func (f *facts) returnIsReported() bool { return f.hasReturned() && f.Status.ReturnedAt != nil }

// needForReturn names the next fact that a report of a kubelet with no Node rests on.
func (f *facts) needForReturn() Need {
	switch {
	case f.RecordIsPartial:
		return NeedRecord
	case f.Events == nil:
		return NeedEvents
	case f.Lease == nil:
		// Only the API server can say that no Node has registered meanwhile.
		return NeedLease
	}
	return NeedNothing
}

// mayRestore says whether the operator undoes the delete by itself.
func (f *facts) mayRestore() bool {
	if f.Policy == nil || f.Status.Undo != v1alpha1.UndoByPolicy {
		return false
	}
	return f.Policy.Spec.Restore == v1alpha1.RestoreAutomatic && f.Policy.Mode != v1alpha1.ModeDryRun
}

func (s *step) sayReturned(advice string) {
	s.Status.Reason = v1alpha1.ReasonMachineReturned
	deletion := "The Node was deleted"
	if s.Status.DeletedByOther {
		s.Status.Reason = v1alpha1.ReasonDeletedByOther
		deletion = "Someone else deleted the Node"
	}
	s.noteReturn()
	s.Status.Message = deletion + ", but its kubelet runs and renews its Lease, and a running kubelet does not register again. " + advice
}

func (s *step) noteReturn() {
	if s.Status.ReturnedAt == nil {
		s.Status.ReturnedAt = stamp(s.Now)
	}
}
