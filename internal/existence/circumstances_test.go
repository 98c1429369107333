package existence_test

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

var saysRenewing = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictRunning, Reason: v1alpha1.ReasonLeaseRenewing}

func withDoubt(verdict v1alpha1.SourceVerdict, reason v1alpha1.Reason) v1alpha1.SourceVerdict {
	verdict.Doubts = []v1alpha1.Doubt{{Reason: reason}}
	return verdict
}

// conclude weighs what a cloud and lease say. It returns the decisive source, its reason and evidence, and the doubts.
func conclude(cloud, lease v1alpha1.SourceVerdict, known existence.Circumstances) string {
	answer := existence.Answer{Sources: verdicts{from("lease", lease), from("cloud", cloud)}, Fallbacks: []string{"lease"}, Indirect: []string{"lease"}}
	combined := existence.Combine(answer, byDefault, known)
	decisive := existence.Decisive(combined)
	words := []string{decisive.Source, string(decisive.Reason), string(decisive.Evidence)}
	if existence.HasBootedAgain(combined) {
		words = append(words, "booted")
	}
	for _, doubt := range existence.Doubts(combined) {
		words = append(words, string(doubt.Reason))
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

type weighing struct {
	cloud, lease v1alpha1.SourceVerdict
	want         string
}

func expectConclusions(t *testing.T, known existence.Circumstances, cases map[string]weighing) {
	t.Helper()
	for name, test := range cases {
		if got := conclude(test.cloud, test.lease, known); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAFallbackDecidesOnlyWhereNoOtherSourceHasAnOpinion(t *testing.T) {
	answering := withDoubt(saysPresumed, v1alpha1.ReasonHostAnswers)
	expectConclusions(t, existence.Circumstances{}, map[string]weighing{
		"alone, it waits":             {saysNotMine, saysAwaiting, "lease AwaitingTimeout"},
		"alone, it presumes":          {saysNotMine, answering, "lease MachinePresumedGone Presumed HostAnswers"},
		"it delays no miss":           {saysAbsent, saysAwaiting, "cloud MachineAbsent Absent"},
		"nor does its failure":        {saysAbsent, saysUnknown, "cloud MachineAbsent Absent"},
		"its doubts go with it":       {saysPresumed, answering, "cloud MachinePresumedGone Presumed"},
		"it condemns none that's off": {saysStopped, saysPresumed, "cloud MachineStopped"},
		"a failure is an opinion":     {saysUnknown, saysPresumed, "cloud SourceUnknown"},
		"a renewal always counts":     {saysTerminated, saysRenewing, "lease LeaseRenewing"},
	})
}

func TestASuccessorBesideTheSources(t *testing.T) {
	_, successor := reinstall()
	succession := existence.Succession{Successor: successor, Address: successor.Addresses[0], BootedAgain: true}
	const booted = "cluster Superseded Absent booted"
	expectConclusions(t, existence.Circumstances{Succession: &succession}, map[string]weighing{
		"it waits for no time-out":           {saysNotMine, saysAwaiting, booted},
		"it needs no source":                 {saysNotMine, saysNotMine, booted},
		"the host that answers is its own":   {saysNotMine, withDoubt(saysPresumed, v1alpha1.ReasonHostAnswers), booted},
		"it knows more than a cloud's match": {saysSuperseded, saysAwaiting, booted},
		"it outweighs a miss":                {saysAbsent, saysAwaiting, booted},
		"not a machine that a cloud sees":    {saysRunning, saysAwaiting, "cloud MachineRunning"},
		"not a cloud that cannot tell":       {saysUnknown, saysAwaiting, "cloud SourceUnknown"},
		"not a renewal":                      {saysNotMine, saysRenewing, "lease LeaseRenewing"},
	})

	succession.BootedAgain = false
	expectConclusions(t, existence.Circumstances{Succession: &succession}, map[string]weighing{
		"with no boot, the machine may still write": {saysNotMine, saysAwaiting, "cluster Superseded Presumed"},
		"whatever a cloud misses":                   {saysAbsent, saysAwaiting, "cluster Superseded Presumed"},
	})
}

func TestARetirementBesideTheSources(t *testing.T) {
	const retired = "retire Retired Absent"
	expectConclusions(t, existence.Circumstances{Retirement: "ada retired the Node"}, map[string]weighing{
		"no source":                {saysNotMine, saysNotMine, retired},
		"a time-out":               {saysNotMine, saysAwaiting, retired},
		"a host that answers":      {saysNotMine, withDoubt(saysPresumed, v1alpha1.ReasonHostAnswers), retired},
		"a source that fails":      {saysUnknown, saysAwaiting, retired},
		"a blind source":           {withDoubt(saysAbsent, v1alpha1.ReasonSourceBlind), saysAwaiting, retired},
		"a refuted verdict":        {withDoubt(saysRefuted, v1alpha1.ReasonVerdictRefuted), saysAwaiting, retired},
		"a machine that is off":    {saysStopped, saysAwaiting, retired},
		"a tombstone":              {withDoubt(saysTerminated, v1alpha1.ReasonMemoryLost), saysAwaiting, "cloud MachineTerminated Terminated"},
		"a machine under new name": {saysSuperseded, saysAwaiting, "cloud Superseded Presumed"},
		"a machine that runs":      {saysRunning, saysAwaiting, "cloud MachineRunning"},
		"a renewal":                {saysNotMine, saysRenewing, "lease LeaseRenewing"},
	})
}

func TestAVerdictThatIsSetAsideSaysWhy(t *testing.T) {
	waiting := from("lease", saysAwaiting)
	waiting.Message = "silent since noon"
	answer := existence.Answer{Sources: verdicts{waiting, from("cloud", saysAbsent)}, Fallbacks: []string{"lease"}}
	got := existence.Combine(answer, byDefault, existence.Circumstances{})[0]
	if got.Verdict != v1alpha1.VerdictNotMine || got.Message != "silent since noon, but another source decides" {
		t.Errorf("got %+v", got)
	}
	if answer.Sources[0].Message != waiting.Message {
		t.Error("Combine changed the answer that it was given")
	}
}
