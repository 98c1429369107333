package existence

import "nodecleanup.dev/node-cleanup/api/v1alpha1"

// Outcome is what an Observation means under a policy. A record stores it as a verdict, its evidence and a reason.
type Outcome uint8

// The outcomes that keep a Node.
const (
	NotMine Outcome = iota
	Running
	Renewing
	Exists
	Stopped
	Unknown
	// Waiting is a time-out that has yet to end.
	Waiting
	// OffButRefuted and OffButStale are Refuted and Stale for a machine that is off under stoppedMachines: Failover.
	OffButRefuted
	OffButStale
)

// The outcomes that count as Gone.
const (
	// Refuted is a miss that the Node has outlived before.
	Refuted Outcome = iota + OffButStale + 1
	// Stale is a miss by the id of a machine that another one has replaced under the same Node.
	Stale
	// Reassigned is a machine that runs on under a newer Node, perhaps with the old one's volumes still mounted.
	Reassigned
	// Replaced is a machine whose id or name has passed to the new machine of a newer Node, or that has booted again under a newer Node.
	Replaced
	// PoweredOff is a machine that is off, under a policy that acts on that.
	PoweredOff
	Terminated
	// Retired is a person's word that the machine is gone for good.
	Retired
	Absent
	Presumed
)

// stored is how the API spells an Outcome.
type stored struct {
	verdict  v1alpha1.Verdict
	evidence v1alpha1.Evidence
	reason   v1alpha1.Reason
}

// spellings is the one table between an Outcome and the API.
var spellings = [...]stored{
	NotMine:       {v1alpha1.VerdictNotMine, "", ""},
	Running:       {v1alpha1.VerdictRunning, "", v1alpha1.ReasonMachineRunning},
	Renewing:      {v1alpha1.VerdictRunning, "", v1alpha1.ReasonLeaseRenewing},
	Exists:        {v1alpha1.VerdictRunning, "", v1alpha1.ReasonMachineExists},
	Stopped:       {v1alpha1.VerdictStopped, "", v1alpha1.ReasonMachineStopped},
	Unknown:       {v1alpha1.VerdictUnknown, "", v1alpha1.ReasonSourceUnknown},
	Waiting:       {v1alpha1.VerdictUnknown, "", v1alpha1.ReasonAwaitingTimeout},
	OffButRefuted: {v1alpha1.VerdictUnknown, "", v1alpha1.ReasonVerdictRefuted},
	OffButStale:   {v1alpha1.VerdictUnknown, "", v1alpha1.ReasonStaleProviderID},
	Refuted:       {v1alpha1.VerdictGone, v1alpha1.EvidencePresumed, v1alpha1.ReasonVerdictRefuted},
	Stale:         {v1alpha1.VerdictGone, v1alpha1.EvidencePresumed, v1alpha1.ReasonStaleProviderID},
	Reassigned:    {v1alpha1.VerdictGone, v1alpha1.EvidencePresumed, v1alpha1.ReasonSuperseded},
	Replaced:      {v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent, v1alpha1.ReasonSuperseded},
	PoweredOff:    {v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachinePoweredOff},
	Terminated:    {v1alpha1.VerdictGone, v1alpha1.EvidenceTerminated, v1alpha1.ReasonMachineTerminated},
	Retired:       {v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent, v1alpha1.ReasonRetired},
	Absent:        {v1alpha1.VerdictGone, v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachineAbsent},
	Presumed:      {v1alpha1.VerdictGone, v1alpha1.EvidencePresumed, v1alpha1.ReasonMachinePresumedGone},
}

// WriteTo puts the Outcome in a source's verdict.
func (o Outcome) WriteTo(verdict *v1alpha1.SourceVerdict) {
	verdict.Verdict = spellings[o].verdict
	verdict.Evidence = spellings[o].evidence
	verdict.Reason = spellings[o].reason
}

// OutcomeOf reads an Outcome back from a source's verdict.
func OutcomeOf(verdict v1alpha1.SourceVerdict) Outcome {
	if verdict.Verdict == v1alpha1.VerdictNotMine {
		return NotMine
	}
	for outcome := range spellings {
		spelling := &spellings[outcome]
		if spelling.reason == verdict.Reason && spelling.verdict == verdict.Verdict && spelling.evidence == verdict.Evidence {
			return Outcome(outcome)
		}
	}
	// A later release wrote the record. Doubt keeps the Node until the sources have been asked again.
	return Unknown
}

// Reason is the word for the Outcome in a record.
func (o Outcome) Reason() v1alpha1.Reason { return spellings[o].reason }

// IsGone says whether the Outcome counts towards a delete or a failover.
func (o Outcome) IsGone() bool { return spellings[o].verdict == v1alpha1.VerdictGone }

// IsAlive says whether the machine runs, or may.
func (o Outcome) IsAlive() bool { return spellings[o].verdict == v1alpha1.VerdictRunning }

// IsUndecided says whether the source has no verdict to give yet.
func (o Outcome) IsUndecided() bool { return spellings[o].verdict == v1alpha1.VerdictUnknown }

// IsRefuted says whether the Node has outlived such a verdict before.
func (o Outcome) IsRefuted() bool { return IsRefuted(o.Reason()) }

// IsSuperseded says whether the source saw a machine that backs a newer Node.
func (o Outcome) IsSuperseded() bool { return o == Reassigned || o == Replaced }

// IsDestroyed says whether the machine is proven to exist no more.
func (o Outcome) IsDestroyed() bool { return o == Terminated || o == Retired || o == Absent }

// IsRefuted says whether a record's reason means that the Node has outlived its verdict before.
func IsRefuted(reason v1alpha1.Reason) bool {
	return reason == Refuted.Reason() || reason == Stale.Reason()
}

// WasOnlyOff says whether a verdict's GoneKey is about a machine that was powered off, and not missing.
func WasOnlyOff(verdict v1alpha1.SourceVerdict) bool {
	return verdict.OnlyOff || OutcomeOf(verdict) == PoweredOff
}
