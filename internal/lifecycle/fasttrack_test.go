package lifecycle_test

import (
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func fastTrack(f *fixture) {
	f.policy.Spec.FastTrack = &v1alpha1.FastTrack{NotReadyFor: "5s", GraceWindow: "20s"}
}

// talosSays adds a second source's verdict, which may only be its lag.
func talosSays(v v1alpha1.SourceVerdict, lingers bool) change {
	return func(f *fixture) {
		if v.Source = "talos"; lingers {
			f.lingering = []string{v.Source}
		}
		f.verdicts = append(f.verdicts, v)
	}
}

func TestFastTrack(t *testing.T) {
	const deletedTerminated = "Deleted 3/3 MachineTerminated"
	remembered := absent
	remembered.Machine = "cloud://7"
	usualTimes := askedAt(5*second, 5*minute, 450*second, 10*minute, 10*minute)
	run(t, map[string]story{
		"terminated": {
			given: all(fastTrack, says(terminated)), until: minute, record: deletedTerminated, writes: deletedAt(25 * second),
			also: askedAt(5*second, 15*second, 25*second, 25*second),
		},
		"remembered and absent": {given: all(fastTrack, says(remembered)), until: minute, record: deletedAbsent, writes: deletedAt(25 * second)},
		"off under Failover": {
			given: all(fastTrack, switchedOff), until: hour, record: "FailedOver 3/3 MachinePoweredOff", writes: []string{"5s taint shutdown", "25s taint out-of-service"},
		},

		"absent, and never remembered": {given: fastTrack, until: 10 * minute, record: deletedAbsent, writes: deletedAt(10 * minute), also: usualTimes},
		"presumed":                     {given: all(fastTrack, says(presumed)), until: 4 * minute, record: "Watching 0/3 MachinePresumedGone", message: "asked again at 2030-01-01T00:05:00Z"},
		"off under Delete":             {given: all(fastTrack, says(poweredOff)), until: 4 * minute, record: "Watching 0/3 MachinePoweredOff"},
		"evidence that softens starts over at the usual times": {
			given: all(fastTrack, says(terminated), after(20*second, says(absent))), until: 10 * minute, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"evidence that hardens takes N verdicts of its own": {
			given: all(fastTrack, after(6*minute, says(terminated))), until: 10 * minute, record: deletedTerminated, writes: deletedAt(470 * second),
		},
		"the fast track is taken away": {
			given: all(fastTrack, says(terminated), after(20*second, func(f *fixture) { f.policy.Spec.FastTrack = nil })),
			until: 10 * minute, record: deletedTerminated, writes: deletedAt(10 * minute),
		},

		"the Lease still vetoes": {given: all(fastTrack, says(terminated), after(20*second, renewLease)), until: 25 * second, record: "Watching 0/3 LeaseRenewing"},
		"a hold still applies":   {given: all(fastTrack, says(remembered), massFailure), until: 30 * minute, record: "Held 3/3 MassFailure"},

		"a member list that lags is not waited for": {
			given: all(fastTrack, says(terminated), talosSays(running, true)), until: minute, record: deletedTerminated, writes: deletedAt(25 * second),
		},
		"a machine that answers is":  {given: all(fastTrack, says(terminated), talosSays(running, false)), until: hour, record: "Watching 0/3 MachineRunning"},
		"so is a source that fails":  {given: all(fastTrack, says(terminated), talosSays(unknown, false)), until: hour, record: "Watching 0/3 SourceUnknown"},
		"and the list, on the usual": {given: all(says(terminated), talosSays(running, true)), until: hour, record: "Watching 0/3 MachineRunning"},
	})
}
