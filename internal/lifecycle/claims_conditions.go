package lifecycle

import (
	"cmp"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// These are the conditions on the machine, under which its claims may be deleted. Each returns why they must stay, or is empty.

// objectionOnRecord holds the conditions that take no read.
func (f *facts) objectionOnRecord(candidate leftovers.Candidate) string {
	if f.Departed == nil {
		return "the record does not hold the Node's labels"
	}
	return cmp.Or(candidate.Objection(), f.objectionToEvidence(), f.objectionToMassFailure(), f.objectionToReturn(), f.Policy.DryRunFix)
}

// objectionNow holds the conditions on what has just been read.
func (f *facts) objectionNow(candidate leftovers.Candidate, replica *Replica) string {
	if len(replica.MissingRights) > 0 {
		return "the operator's role may not " + strings.Join(replica.MissingRights, ", ") + " (MissingPermission)"
	}
	candidate.Replica = &replica.Replica
	return cmp.Or(f.objectionToLease(replica), candidate.ObjectionNow())
}

// objectionToEvidence wants proof that the machine is destroyed, or a person's word. An approval is neither.
func (f *facts) objectionToEvidence() string {
	decisive := f.decisive()
	switch {
	case f.Status.DeletedByOther:
		return "someone else deleted the Node, so its machine is not known to be destroyed"
	case existence.AnySuperseded(f.Status.Sources):
		return "the machine may run another Node, with the same disks"
	case !decisive.Outcome.IsDestroyed():
		return "the machine is not known to be destroyed (" + string(decisive.Reason) + ")"
	case len(existence.Doubts(f.Status.Sources)) > 0:
		return "the Node was deleted in spite of a doubt about the source (" + string(existence.Doubts(f.Status.Sources)[0].Reason) + ")"
	}
	return ""
}

// objectionToMassFailure doubts every verdict while a provider's incident may be behind it.
func (f *facts) objectionToMassFailure() string {
	if f.Status.MassFailure != nil {
		return "the Node failed in a mass failure"
	}
	if f.ClusterState.hasMassFailure {
		return "the cluster is in a mass failure"
	}
	return ""
}

func (f *facts) objectionToReturn() string {
	switch {
	case f.Namesake != nil, f.HasSuccessor, f.in(v1alpha1.PhaseRestored):
		return "a Node of that name has existed since"
	case f.Status.ReturnedAt != nil:
		return "the kubelet has shown life since the delete"
	case f.Status.Reason == v1alpha1.ReasonMachineRunning:
		return "a source has seen the machine run since the delete"
	}
	return ""
}

// objectionToLease takes a single renewal for a sign of life, which a restore does not.
func (f *facts) objectionToLease(replica *Replica) string {
	if replica.Lease.ChangedSince(timeOf(f.Status.LeaseRenewTime)) {
		return "the Node's Lease has been renewed since the delete"
	}
	return ""
}

// hasLastCheck says whether the sources were just asked, by their surest read, and no sooner than the claims were due.
func (f *facts) hasLastCheck() bool { return f.justChecked() && !f.Answer.At.Before(f.claimsDueAt()) }

// lastCheck weighs the answer by the same rules as those before the delete.
func (f *facts) lastCheck() []v1alpha1.SourceVerdict {
	return existence.Combine(*f.Answer, f.Policy.Rules(), existence.Circumstances{})
}

// sightingInLastCheck says which source has seen the machine, which settles that the claims stay.
func (f *facts) sightingInLastCheck() string {
	for _, verdict := range f.lastCheck() {
		isCached := slices.Contains(f.Answer.Cached, verdict.Source)
		if !isCached && f.contradictsDelete(existence.OutcomeOf(verdict)) {
			return "a source has seen the machine since the delete. " + quote(existence.Conclusion{SourceVerdict: verdict})
		}
	}
	return ""
}

// contradictsDelete says whether a source that answers so still sees the deleted Node's machine.
func (f *facts) contradictsDelete(outcome existence.Outcome) bool {
	if outcome == existence.Stopped || outcome == existence.PoweredOff {
		// A server that is scrapped may well stand in its rack, switched off.
		return !f.hasWeighedRetirement()
	}
	return outcome.IsAlive() || outcome.IsSuperseded()
}

func (f *facts) objectionToLastCheck() string {
	verdicts := f.lastCheck()
	decisive := existence.Decisive(verdicts)
	if f.hasWeighedRetirement() && !decisive.Outcome.IsAlive() {
		return ""
	}
	if !decisive.Outcome.IsDestroyed() {
		return "the last check does not show the machine destroyed. " + quote(decisive)
	}
	if doubts := existence.Doubts(verdicts); len(doubts) > 0 {
		return "the last check is in doubt: " + text.Sentence(doubts[0].Message)
	}
	return ""
}
