package existence_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
)

func TestFindings(t *testing.T) {
	for _, test := range []struct {
		finding existence.Finding
		verdict v1alpha1.Verdict
		reason  v1alpha1.Reason
		exists  bool
	}{
		{existence.Running("running"), v1alpha1.VerdictRunning, v1alpha1.ReasonMachineRunning, true},
		{existence.Unknown("failed"), v1alpha1.VerdictUnknown, v1alpha1.ReasonSourceUnknown, false},
		{existence.Gone(v1alpha1.EvidenceTerminated, "destroyed"), v1alpha1.VerdictGone, v1alpha1.ReasonMachineTerminated, false},
		{existence.Gone(v1alpha1.EvidenceAbsent, "no such id"), v1alpha1.VerdictGone, v1alpha1.ReasonMachineAbsent, false},
		{existence.Gone(v1alpha1.EvidencePresumed, "no such name"), v1alpha1.VerdictGone, v1alpha1.ReasonMachinePresumedGone, false},
		{existence.Finding{Message: "knows of itself", Verdict: v1alpha1.VerdictRunning}, v1alpha1.VerdictRunning, "", true},
		{existence.Finding{Message: "off", Verdict: v1alpha1.VerdictStopped}, v1alpha1.VerdictStopped, "", true},
		{existence.Finding{Message: "seen in part", Verdict: v1alpha1.VerdictUnknown, Sighted: true}, v1alpha1.VerdictUnknown, "", true},
	} {
		if got := test.finding; got.Verdict != test.verdict || got.Reason != test.reason || got.Exists() != test.exists {
			t.Errorf("got %+v, want %s, %q, exists: %t", got, test.verdict, test.reason, test.exists)
		}
	}
}

func TestAwaitingTimeoutSaysWhenItEnds(t *testing.T) {
	since := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	want := existence.Finding{
		Verdict: v1alpha1.VerdictUnknown, Reason: v1alpha1.ReasonAwaitingTimeout, GoneAt: since.Add(time.Hour),
		Message: "silent since 2030-01-01T00:00:00Z, and presumed gone from 2030-01-01T01:00:00Z",
	}
	if got := existence.AwaitingTimeout("silent", since, want.GoneAt); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
