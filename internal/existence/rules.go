package existence

import "nodecleanup.dev/node-cleanup/api/v1alpha1"

// Rules are the settings of a policy that bear on what an Observation means. The zero value is the default policy's.
type Rules struct {
	// OffIsGone is stoppedMachines: Delete.
	OffIsGone bool
	// OffFailsOver is stoppedMachines: Failover.
	OffFailsOver bool
	FastTrack    bool
	// SkipsProbe is probe: Disabled.
	SkipsProbe bool
}

// Finding is an Observation, and what it means under a policy.
type Finding struct {
	Observation
	Outcome Outcome
}

// Exists says whether the source found a machine that keeps the Node.
func (f Finding) Exists() bool { return f.Observation.Exists() && !f.Outcome.IsGone() }

// ProvesSight says whether the source saw the machine in a way that proves that it can see.
func (f Finding) ProvesSight() bool { return f.Exists() && !f.SelfReported }

// Verdict spells the Finding as a record stores it.
func (f Finding) Verdict(source string) v1alpha1.SourceVerdict {
	verdict := v1alpha1.SourceVerdict{Source: source, Message: f.Detail, BootedAgain: f.Outcome == Replaced && f.Machine.BootedAgain}
	f.Outcome.WriteTo(&verdict)
	return verdict
}

// Undecided is the Finding of a source that failed.
func Undecided(why string) Finding { return Finding{CannotTell(why), Unknown} }

// plainOutcomes has the states that mean the same under every policy, and by every key.
var plainOutcomes = map[State]Outcome{
	StateNoOpinion:  NotMine,
	StateUnknown:    Unknown,
	StateWaiting:    Waiting,
	StateRunning:    Running,
	StateRenewing:   Renewing,
	StateExists:     Exists,
	StateHalted:     Stopped,
	StateReassigned: Reassigned,
	StateReplaced:   Replaced,
}

// Judge says what an Observation means.
func (r Rules) Judge(observation Observation) Finding {
	switch observation.State {
	case StateOff:
		return r.judgeOff(observation)
	case StateDestroyed:
		return provenByKey(observation, Terminated)
	case StateMissing:
		return provenByKey(observation, Absent)
	}
	return Finding{observation, plainOutcomes[observation.State]}
}

// provenByKey grants an outcome only to a unique key. A name or an address may simply have changed.
func provenByKey(observation Observation, outcome Outcome) Finding {
	if observation.By.isUnique() {
		return Finding{observation, outcome}
	}
	return Finding{observation, Presumed}
}

func (r Rules) judgeOff(observation Observation) Finding {
	switch {
	case r.OffFailsOver && observation.By.IsID():
		observation.Detail += ", so its pods may be failed over"
		return Finding{observation, PoweredOff}
	case r.OffFailsOver:
		observation.Detail += ", but is not known by its id, so its pods are not failed over"
		return Finding{observation, Stopped}
	case r.OffIsGone:
		observation.Detail += ", which this policy counts as absent"
		return Finding{observation, PoweredOff}
	}
	return Finding{observation, Stopped}
}

// FailsOver says whether an outcome leads to a failover, and not to a delete.
func (r Rules) FailsOver(outcome Outcome) bool { return r.OffFailsOver && outcome == PoweredOff }

// TakesFastTrack says whether the policy has a fast track, and the verdict is hard enough for it.
func (r Rules) TakesFastTrack(verdict v1alpha1.SourceVerdict) bool {
	if !r.FastTrack {
		return false
	}
	outcome := OutcomeOf(verdict)
	if outcome == Absent {
		// A miss is hard evidence only from a source that has found that very machine before.
		return verdict.Machine != ""
	}
	return outcome == Terminated || r.FailsOver(outcome)
}
