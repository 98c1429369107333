package existence_test

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

type verdicts = []v1alpha1.SourceVerdict

// Every kind of verdict, as a record stores it.
var (
	saysNotMine  = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictNotMine}
	saysRunning  = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictRunning, Reason: v1alpha1.ReasonMachineRunning}
	saysStopped  = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictStopped, Reason: v1alpha1.ReasonMachineStopped}
	saysUnknown  = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictUnknown, Reason: v1alpha1.ReasonSourceUnknown}
	saysAwaiting = v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictUnknown, Reason: v1alpha1.ReasonAwaitingTimeout}

	saysTerminated = saysGone(v1alpha1.EvidenceTerminated, v1alpha1.ReasonMachineTerminated)
	saysAbsent     = saysGone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachineAbsent)
	saysPresumed   = saysGone(v1alpha1.EvidencePresumed, v1alpha1.ReasonMachinePresumedGone)
	saysRefuted    = saysGone(v1alpha1.EvidencePresumed, v1alpha1.ReasonVerdictRefuted)
	saysRebuilt    = saysGone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonSuperseded)
	saysSuperseded = saysGone(v1alpha1.EvidencePresumed, v1alpha1.ReasonSuperseded)
	saysPoweredOff = saysGone(v1alpha1.EvidenceAbsent, v1alpha1.ReasonMachinePoweredOff)
)

func saysGone(evidence v1alpha1.Evidence, reason v1alpha1.Reason) v1alpha1.SourceVerdict {
	return v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictGone, Evidence: evidence, Reason: reason}
}

func TestEachVerdictOutweighsThoseAfterIt(t *testing.T) {
	order := verdicts{saysRunning, saysStopped, saysUnknown, saysAwaiting, saysRefuted, saysSuperseded, saysRebuilt, saysPoweredOff, saysTerminated, saysAbsent, saysPresumed, saysNotMine}
	for i, heavier := range order {
		for _, lighter := range order[i+1:] {
			for _, pair := range []verdicts{{heavier, lighter}, {lighter, heavier}} {
				if got := existence.Decisive(pair).SourceVerdict; !reflect.DeepEqual(got, heavier) {
					t.Errorf("of %s/%s and %s/%s, %s/%s decides", pair[0].Reason, pair[0].Evidence, pair[1].Reason, pair[1].Evidence, got.Reason, got.Evidence)
				}
			}
		}
	}
}

func TestDecisive(t *testing.T) {
	noSource := v1alpha1.SourceVerdict{Verdict: v1alpha1.VerdictNotMine, Reason: v1alpha1.ReasonNoSource}
	first, second, unheardOf := saysAbsent, saysAbsent, v1alpha1.SourceVerdict{Verdict: "Dormant"}
	first.Source, second.Source = "first", "second"
	for what, test := range map[string]struct {
		verdicts verdicts
		want     v1alpha1.SourceVerdict
	}{
		"no verdicts":                           {nil, noSource},
		"no source owns the Node":               {verdicts{saysNotMine, saysNotMine}, noSource},
		"the first of equals":                   {verdicts{first, second}, first},
		"a verdict of a later release is doubt": {verdicts{saysTerminated, unheardOf}, unheardOf},
	} {
		if got := existence.Decisive(test.verdicts).SourceVerdict; !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, want %+v", what, got, test.want)
		}
	}
}

func TestDoubtsAreThoseAboutTheEvidenceThatCounts(t *testing.T) {
	const blind, unwitnessed = v1alpha1.ReasonSourceBlind, v1alpha1.ReasonUnwitnessed
	doubted := func(verdict v1alpha1.SourceVerdict, reasons ...v1alpha1.Reason) v1alpha1.SourceVerdict {
		for _, reason := range reasons {
			verdict.Doubts = append(verdict.Doubts, v1alpha1.Doubt{Reason: reason})
		}
		return verdict
	}
	for what, test := range map[string]struct {
		verdicts verdicts
		want     []v1alpha1.Reason
	}{
		"of one source":                     {verdicts{doubted(saysAbsent, blind, unwitnessed)}, []v1alpha1.Reason{blind, unwitnessed}},
		"of an equal source":                {verdicts{saysAbsent, doubted(saysAbsent, unwitnessed)}, []v1alpha1.Reason{unwitnessed}},
		"each reason once":                  {verdicts{doubted(saysAbsent, blind), doubted(saysAbsent, blind, unwitnessed)}, []v1alpha1.Reason{blind, unwitnessed}},
		"not of weaker evidence":            {verdicts{saysAbsent, doubted(saysPresumed, blind)}, nil},
		"of a source that sees the machine": {verdicts{saysTerminated, saysAbsent, doubted(saysSuperseded, blind)}, []v1alpha1.Reason{blind}},
		"of an absence that it outweighs":   {verdicts{saysSuperseded, doubted(saysAbsent, unwitnessed)}, []v1alpha1.Reason{unwitnessed}},
		"not beside a tombstone":            {verdicts{doubted(saysAbsent, blind), saysTerminated}, nil},
		"not while the machine is seen":     {verdicts{doubted(saysAbsent, blind), saysRunning}, nil},
	} {
		var got []v1alpha1.Reason
		for _, doubt := range existence.Doubts(test.verdicts) {
			got = append(got, doubt.Reason)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", what, got, test.want)
		}
	}
}

func TestMergeSpansBothAnswers(t *testing.T) {
	type answer = existence.Answer
	early := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	late := early.Add(time.Minute)
	for what, test := range map[string]struct{ into, other, want answer }{
		"into an empty one":     {answer{}, answer{At: late, Done: late}, answer{At: late, Done: late}},
		"one that made no call": {answer{At: late, Done: late, Direct: true}, answer{}, answer{At: late, Done: late, Direct: true}},
		"a wider one":           {answer{At: late, Done: early, GoneAt: early}, answer{At: early, Done: late, GoneAt: late}, answer{At: early, Done: late, GoneAt: late}},
		"a narrower one":        {answer{At: early, Done: late, GoneAt: late}, answer{At: late, Done: early, GoneAt: early}, answer{At: early, Done: late, GoneAt: late}},
		"a return, first":       {answer{Returned: true}, answer{}, answer{Returned: true}},
		"a return, second":      {answer{}, answer{Returned: true}, answer{Returned: true}},
		"verdicts keep order":   {answer{Sources: verdicts{saysAbsent}}, answer{Sources: verdicts{saysRunning}}, answer{Sources: verdicts{saysAbsent, saysRunning}}},
	} {
		if test.into.Merge(test.other); !reflect.DeepEqual(test.into, test.want) {
			t.Errorf("%s: got %+v, want %+v", what, test.into, test.want)
		}
	}
}
