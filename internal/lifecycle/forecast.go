package lifecycle

import (
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

// This file is the one place that works out when a Node will go. Decide stores the result in the record.
// The commands and the notifications read it back through Foresee.

// Fate is what becomes of a NotReady Node if nothing changes.
type Fate string

// The fates.
const (
	Deleted Fate = "Deleted"
	// FailedOver means that the Node stays, and that its pods move.
	FailedOver Fate = "FailedOver"
	// Held means that a hold keeps the Node, and that time alone does not lift it.
	Held Fate = "Held"
	// Kept means that no answer counts against the Node.
	Kept Fate = "Kept"
)

// Forecast is a Node's fate, and its time.
type Forecast struct {
	Fate Fate `json:"fate"`
	// At is the soonest that the drain or the failover begins. It is zero for the other fates.
	At time.Time `json:"at,omitzero"`
	// Holds keep a held Node. Under the other fates, they are those that end by themselves first.
	Holds []v1alpha1.Hold `json:"holds,omitempty"`
	// Begun is true once the drain or the failover is under way.
	Begun bool `json:"begun,omitempty"`
	// Assumed is true until the sources have answered. The forecast then takes the machine to be gone.
	Assumed bool `json:"assumed,omitempty"`
	// IfTerminated is an earlier time, for the case that the provider will report the machine as destroyed.
	IfTerminated time.Time `json:"ifTerminated,omitzero"`
}

// Foresee returns the forecast for a NotReady Node: that of its record, or an assumed one until the sources have answered.
func Foresee(snapshot Snapshot) Forecast {
	f := factsOf(snapshot)
	switch {
	case f.retirement() != nil && !f.hasWeighedRetirement():
		return Forecast{Fate: Deleted, At: f.retirement().At.Time, Assumed: true}
	case HasAnswer(f.Status):
		return f.currentForecast()
	case f.Policy == nil:
		return Forecast{Fate: Kept}
	case !f.Node.IsSilent():
		// The kubelet itself has said that the Node is not Ready.
		return Forecast{Fate: Kept}
	}
	return f.assumedForecast()
}

// currentForecast is the record's, unless the Node has come to be in a mass failure that the record has yet to show.
// That is just when a person is told of the failure.
func (f *facts) currentForecast() Forecast {
	recorded := RecordedForecast(f.Status)
	if f.Policy == nil || f.Status.MassFailure != nil || recorded.Begun {
		return recorded
	}
	f.Status.MassFailure = f.ClusterState.massFailure(f.Node.UID, nil, f.Now)
	f.approved = f.Record.Spec.ApprovedHolds
	if f.Status.MassFailure == nil {
		return recorded
	}
	complete := f.onceCountIsComplete()
	if complete == nil {
		return recorded
	}
	forecast := complete.forecastByHolds()
	if forecast.Fate != Held {
		// The record also knows the end of a time-out, which is not at hand here.
		forecast.At = latest(forecast.At, recorded.At)
	}
	return forecast
}

// HasAnswer says whether a record shows what the sources say of its Node's present outage.
func HasAnswer(status *v1alpha1.NodeCleanupStatus) bool { return status.Verdict != "" }

// RecordedForecast reads the forecast back from a record that has an answer.
func RecordedForecast(status *v1alpha1.NodeCleanupStatus) Forecast {
	holds := slices.Concat(status.Holds, status.ExpectedHolds)
	switch {
	case status.Phase == v1alpha1.PhaseDraining && status.Drain != nil:
		return Forecast{Fate: Deleted, At: status.Drain.StartedAt.Time, Begun: true}
	case status.Phase == v1alpha1.PhaseDeleted:
		return Forecast{Fate: Deleted, At: timeOf(status.DeletedAt), Begun: true}
	case status.Phase == v1alpha1.PhaseFailedOver && status.Failover != nil:
		return Forecast{Fate: FailedOver, At: status.Failover.StartedAt.Time, Begun: true}
	case status.EarliestDeletion != nil:
		return Forecast{Fate: Deleted, At: status.EarliestDeletion.Time, Holds: holds}
	case status.EarliestFailover != nil:
		return Forecast{Fate: FailedOver, At: status.EarliestFailover.Time, Holds: holds}
	case len(holds) > 0:
		return Forecast{Fate: Held, Holds: holds}
	}
	return Forecast{Fate: Kept}
}

// recordForecast stores the forecast of a Node that is not yet held, drained or failed over.
func (s *step) recordForecast() {
	if !s.in(v1alpha1.PhaseWatching) && !s.in(v1alpha1.PhaseConfirming) {
		return
	}
	if s.isKeptFor(existence.Waiting) && s.lastAsked().IsZero() {
		// The end of the time-out comes with the next answer, as after a restart.
		return
	}
	complete := s.onceCountIsComplete()
	if complete == nil {
		s.clearForecast()
		return
	}
	if need := s.needForForecast(complete); need != NeedNothing {
		s.need(need)
		return
	}
	forecast := complete.forecastByHolds()
	s.setEarliest(forecast)
	s.Status.ExpectedHolds = forecast.Holds
	if s.isKeptFor(existence.Waiting) || s.isCounting() {
		s.say(describeForecast(forecast, complete.Now) + s.retirementNote() + s.optOutNote())
	}
}

func (s *step) setEarliest(forecast Forecast) {
	s.clearForecast()
	switch forecast.Fate {
	case Deleted:
		s.Status.EarliestDeletion = stamp(forecast.At)
	case FailedOver:
		s.Status.EarliestFailover = stamp(forecast.At)
	}
}

func (s *step) clearForecast() {
	s.Status.EarliestDeletion = nil
	s.Status.EarliestFailover = nil
	s.Status.ExpectedHolds = nil
}

// isCounting says whether a count has begun, and is not complete.
func (f *facts) isCounting() bool { return f.Status.Confirmations > 0 && !f.confirmed() }

// needForForecast has the Node's pods read for its first forecast, if they could hold it. The record's expectedHolds then stand in for them.
func (f *facts) needForForecast(complete *facts) Need {
	switch {
	case !complete.mayStillWrite() || !f.forecastIsNew():
		return NeedNothing
	case f.Access == nil:
		return NeedAccess
	case f.Workload == nil && len(f.Access.Missing) == 0:
		return NeedWorkload
	}
	return NeedNothing
}

// forecastIsNew says whether the record has no forecast yet, or one from before the Node's mass failure.
func (f *facts) forecastIsNew() bool {
	if f.Record == nil {
		return true
	}
	before := &f.Record.Status
	if before.MassFailure == nil && f.Status.MassFailure != nil {
		return true
	}
	return f.Answer != nil && RecordedForecast(before).Fate == Kept
}

// onceCountIsComplete returns the facts as they will then be, if the sources go on saying the same. It is nil if no count will come of that.
func (f *facts) onceCountIsComplete() *facts {
	switch {
	case f.Node.Terminating:
		return nil
	case f.confirmed():
		return f.at(latest(timeOf(f.Status.LastGoneAt), f.leaseIsWatchedUntil()))
	case f.Status.Confirmations > 0:
		return f.at(latest(f.countCompleteAt(), f.leaseIsWatchedUntil()))
	case f.isKeptFor(existence.Waiting):
		return f.countingFrom(latest(f.timeoutEnds(), f.firstCheckAt()), afterTimeouts(f.Status.Sources))
	case f.decisive().Outcome.IsGone() && f.Status.Reason == f.decisive().Reason && HasAnswer(f.Status):
		// The answer came early, and is too soft for the fast track.
		return f.countingFrom(f.firstCheckAt(), f.Status.Sources)
	}
	return nil
}

// at returns a copy of the facts at a later time.
func (f *facts) at(later time.Time) *facts {
	ahead := f.freeze()
	ahead.Now = later
	ahead.isForecast = true
	return ahead
}

// countingFrom returns the facts at the end of a count of those verdicts that begins at that time. It is nil unless they count.
func (f *facts) countingFrom(start time.Time, verdicts []v1alpha1.SourceVerdict) *facts {
	decisive := existence.Decisive(verdicts)
	if !decisive.Outcome.IsGone() {
		return nil
	}
	ahead := f.freeze()
	ahead.Status.Sources = verdicts
	ahead.Status.Verdict = decisive.Verdict
	ahead.Status.Evidence = decisive.Evidence
	ahead.Status.Confirmations = 1
	ahead.Status.FirstGoneAt = stamp(start)
	ahead.Status.LastGoneAt = stamp(start)
	return ahead.at(ahead.countCompleteAt())
}

// afterTimeouts returns the verdicts as they will be once each time-out has ended.
func afterTimeouts(verdicts []v1alpha1.SourceVerdict) []v1alpha1.SourceVerdict {
	verdicts = slices.Clone(verdicts)
	for i := range verdicts {
		if existence.OutcomeOf(verdicts[i]) == existence.Waiting {
			existence.Presumed.WriteTo(&verdicts[i])
		}
	}
	return verdicts
}

// forecastByHolds returns the forecast of a Node whose count is complete at f.Now.
func (f *facts) forecastByHolds() Forecast {
	// A missing right shows in the policy's status, and may be granted long before this record is written again.
	f.Access = &Access{}
	return f.forecastAfter(slices.DeleteFunc(f.holds(), hold.endsAtUnknownTime))
}

// forecastAfter returns the forecast of a Node that those holds keep at f.Now.
func (f *facts) forecastAfter(holds []hold) Forecast {
	end, timed := endOfAll(holds)
	switch {
	case !timed:
		return Forecast{Fate: Held, Holds: namesOf(holds)}
	case f.failsOver():
		return Forecast{Fate: FailedOver, At: latest(end, f.Now), Holds: namesOf(holds)}
	}
	return Forecast{Fate: Deleted, At: latest(end, f.Now), Holds: namesOf(holds)}
}

// assumedForecast is for a silent Node about which no source has been asked.
func (f *facts) assumedForecast() Forecast {
	f.Status = &v1alpha1.NodeCleanupStatus{MassFailure: f.ClusterState.massFailure(f.Node.UID, f.Status.MassFailure, f.Now)}
	if !f.Policy.HasInventory() {
		if !f.Policy.HasTimeOut(f.Node) {
			return Forecast{Fate: Kept}
		}
		return f.assuming(existence.Presumed)
	}
	forecast := f.assuming(existence.Absent)
	if terminated := f.assuming(existence.Terminated); terminated.Fate == Deleted && !terminated.At.Equal(forecast.At) {
		forecast.IfTerminated = terminated.At
	}
	return forecast
}

// assuming returns the forecast for the case that the first answer is that one.
func (f *facts) assuming(outcome existence.Outcome) Forecast {
	var verdict v1alpha1.SourceVerdict
	outcome.WriteTo(&verdict)
	if outcome != existence.Presumed {
		// The operator has normally found and remembered the machine while the Node was Ready.
		verdict.Machine = "remembered"
		verdict.FoundWith = "this credential"
	}
	rules := f.Policy.Rules()
	start := f.Node.Since.Add(f.Policy.NotReadyFor)
	if rules.TakesFastTrack(verdict) {
		start = f.Node.Since.Add(f.Policy.FastTrack.NotReadyFor)
	} else {
		start = latest(start, f.Policy.TimeOutEnds(f.Node))
	}
	forecast := f.countingFrom(start, []v1alpha1.SourceVerdict{verdict}).forecastByHolds()
	forecast.Assumed = true
	return forecast
}
