package existence_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

func from(source string, verdict v1alpha1.SourceVerdict) v1alpha1.SourceVerdict {
	verdict.Source = source
	return verdict
}

func TestTheFastTrackDoesNotWaitForACacheToForget(t *testing.T) {
	remembered := saysAbsent
	remembered.Machine = "fake://1"
	fast := existence.Rules{FastTrack: true}
	fastFailover := existence.Rules{FastTrack: true, OffFailsOver: true}
	for what, test := range map[string]struct {
		rules  existence.Rules
		cloud  v1alpha1.SourceVerdict
		cached []string
		want   existence.Outcome
	}{
		"a tombstone":                   {fast, saysTerminated, []string{"talos"}, existence.Terminated},
		"a remembered machine's miss":   {fast, remembered, []string{"talos"}, existence.Absent},
		"off, under Failover":           {fastFailover, saysPoweredOff, []string{"talos"}, existence.PoweredOff},
		"off, under Delete":             {fast, saysPoweredOff, []string{"talos"}, existence.Running},
		"a miss of an id never found":   {fast, saysAbsent, []string{"talos"}, existence.Running},
		"a machine that itself answers": {fast, saysTerminated, nil, existence.Running},
		"no fast track":                 {byDefault, saysTerminated, []string{"talos"}, existence.Running},
	} {
		answer := existence.Answer{Sources: verdicts{from("cloud", test.cloud), from("talos", saysRunning)}, Cached: test.cached}
		if got := existence.Decisive(existence.Combine(answer, test.rules, existence.Circumstances{})); got.Outcome != test.want {
			t.Errorf("%s: got %+v", what, got)
		}
	}
}

func TestAMachineThatWasRuledOutCountsOnceTheLeaseWasRenewed(t *testing.T) {
	gone := from("cloud", saysAbsent)
	gone.GoneKey = "key"
	answer := existence.Answer{Sources: verdicts{gone}, RuledOut: verdicts{from("other", saysStopped), from("cloud", saysRunning)}}
	if got := existence.Decisive(existence.Combine(answer, byDefault, existence.Circumstances{})); got.Outcome != existence.Absent {
		t.Errorf("with a silent Lease, got %+v", got)
	}
	got := existence.Decisive(existence.Combine(answer, byDefault, existence.Circumstances{Lease: existence.LeaseRenewedSinceSilence}))
	if got.Outcome != existence.Running || got.GoneKey != "" {
		t.Errorf("after a renewal, got %+v", got)
	}
	if answer.Sources[0].GoneKey == "" {
		t.Error("Combine changed the answer that it was given")
	}
}

func TestTheWeakestMissOfOneKindCounts(t *testing.T) {
	mixed := verdicts{saysAbsent, saysPresumed, saysTerminated}
	existence.WeakenMisses(mixed)
	if existence.OutcomeOf(mixed[0]) != existence.Presumed || existence.OutcomeOf(mixed[2]) != existence.Terminated {
		t.Errorf("got %+v", mixed)
	}
	sure := verdicts{saysAbsent, saysNotMine}
	existence.WeakenMisses(sure)
	if !existence.OutcomeOf(sure[0]).IsDestroyed() {
		t.Errorf("got %+v", sure)
	}
}
