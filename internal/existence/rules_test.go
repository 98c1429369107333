package existence_test

import (
	"strings"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

var (
	byDefault  = existence.Rules{}
	deletesOff = existence.Rules{OffIsGone: true}
	failsOver  = existence.Rules{OffFailsOver: true}
)

func TestWhatAnObservationMeans(t *testing.T) {
	for _, test := range []struct {
		rules existence.Rules
		state existence.State
		by    existence.Key
		// want is the verdict, the evidence if there is any, and the reason.
		want   string
		exists bool
	}{
		{byDefault, existence.StateNoOpinion, existence.BySilence, "NotMine", false},
		{byDefault, existence.StateUnknown, existence.ByProviderID, "Unknown SourceUnknown", false},
		{byDefault, existence.StateWaiting, existence.BySilence, "Unknown AwaitingTimeout", false},
		{byDefault, existence.StateRunning, existence.ByName, "Running MachineRunning", true},
		{byDefault, existence.StateRenewing, existence.BySilence, "Running LeaseRenewing", true},
		{byDefault, existence.StateExists, existence.ByName, "Running MachineExists", true},
		{deletesOff, existence.StateHalted, existence.ByProviderID, "Stopped MachineStopped", true},
		{byDefault, existence.StateOff, existence.ByProviderID, "Stopped MachineStopped", true},
		{deletesOff, existence.StateOff, existence.ByName, "Gone Absent MachinePoweredOff", false},
		{failsOver, existence.StateOff, existence.ByRememberedID, "Gone Absent MachinePoweredOff", false},
		{failsOver, existence.StateOff, existence.ByUniqueID, "Stopped MachineStopped", true},
		{byDefault, existence.StateReassigned, existence.ByProviderID, "Gone Presumed Superseded", false},
		{byDefault, existence.StateReplaced, existence.ByName, "Gone Absent Superseded", false},
		{byDefault, existence.StateMissing, existence.BySilence, "Gone Presumed MachinePresumedGone", false},
		{byDefault, existence.StateMissing, existence.ByName, "Gone Presumed MachinePresumedGone", false},
		{byDefault, existence.StateMissing, existence.ByUniqueID, "Gone Absent MachineAbsent", false},
		{byDefault, existence.StateMissing, existence.ByRememberedID, "Gone Absent MachineAbsent", false},
		{byDefault, existence.StateDestroyed, existence.ByName, "Gone Presumed MachinePresumedGone", false},
		{byDefault, existence.StateDestroyed, existence.ByProviderID, "Gone Terminated MachineTerminated", false},
	} {
		finding := test.rules.Judge(existence.Observation{State: test.state, By: test.by})
		verdict := finding.Verdict("cloud")
		got := strings.Join(strings.Fields(string(verdict.Verdict)+" "+string(verdict.Evidence)+" "+string(verdict.Reason)), " ")
		if got != test.want || finding.Exists() != test.exists || finding.ProvesSight() != test.exists {
			t.Errorf("%+v: got %s, exists: %t", test, got, finding.Exists())
		}
	}
}

func TestAMachineCanExistWithoutAVerdictOrAWitness(t *testing.T) {
	seenInPart := byDefault.Judge(existence.Observation{State: existence.StateUnknown, Machine: existence.Seen{ID: "fake://1"}})
	if !seenInPart.Exists() || !seenInPart.Outcome.IsUndecided() {
		t.Errorf("got %+v", seenInPart)
	}
	knowsOfItself := byDefault.Judge(existence.Observation{State: existence.StateRunning, SelfReported: true})
	if !knowsOfItself.Exists() || !knowsOfItself.Outcome.IsAlive() || knowsOfItself.ProvesSight() {
		t.Errorf("got %+v", knowsOfItself)
	}
}

func TestEveryOutcomeIsReadBackFromARecord(t *testing.T) {
	for outcome := existence.NotMine; outcome <= existence.Presumed; outcome++ {
		var verdict v1alpha1.SourceVerdict
		outcome.WriteTo(&verdict)
		if got := existence.OutcomeOf(verdict); got != outcome {
			t.Errorf("%+v is written for %d, and read as %d", verdict, outcome, got)
		}
		if got := existence.Decisive(verdicts{verdict}).Outcome; got != outcome {
			t.Errorf("%+v does not decide on its own", verdict)
		}
		refuted := verdict.Reason == v1alpha1.ReasonVerdictRefuted || verdict.Reason == v1alpha1.ReasonStaleProviderID
		if outcome.IsRefuted() != refuted || existence.AnySuperseded(verdicts{verdict}) != (verdict.Reason == v1alpha1.ReasonSuperseded) {
			t.Errorf("%+v is classed wrongly", verdict)
		}
	}
}

func TestAwaitingTimeoutSaysWhenItEnds(t *testing.T) {
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	want := existence.Observation{
		State:  existence.StateWaiting,
		Until:  since.Add(time.Hour),
		Detail: "silent since 2030-01-01T00:00:00Z, and presumed gone from 2030-01-01T01:00:00Z",
	}
	if got := existence.AwaitingTimeout("silent", since, want.Until); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
