package lifecycle_test

import (
	"testing"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func TestARenewedLeaseVetoesEverything(t *testing.T) {
	const vetoed, counting = "Watching 0/3 LeaseRenewing", "Confirming 1/3 MachineAbsent"
	renewedAt := func(elapsed time.Duration) change { return func(f *fixture) { f.lease.RenewTime = at(elapsed) } }
	noLease := func(f *fixture) { f.lease = nodes.Lease{} }
	run(t, map[string]story{
		"renewed one term ago":       {given: renewedAt(5*minute - 40*second), until: 5 * minute, record: vetoed, also: refuted()},
		"renewed longer ago":         {given: renewedAt(5*minute - 41*second), until: 5 * minute, record: counting},
		"by a clock a little ahead":  {given: renewedAt(5*minute + 30*second), until: 5 * minute, record: vetoed},
		"once, by a clock far ahead": {given: renewedAt(24 * hour), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"within a long term":         {given: func(f *fixture) { f.lease.Duration = 10 * minute }, until: 5 * minute, record: vetoed},
		"again, by a clock far behind": {
			given: after(6*minute, renewedAt(-24*hour)), until: 8 * minute, record: vetoed, also: refuted("machine-1"),
		},
		"no Lease at all": {given: noLease, until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"a Lease that appears": {
			given: all(noLease, after(6*minute, renewedAt(-24*hour))), until: 8 * minute, record: vetoed, also: refuted("machine-1"),
		},
		"against Terminated": {given: all(says(terminated), after(9*minute, renewLease)), until: 10 * minute, record: vetoed},
		"against one Gone that another source outweighs": {
			given: all(says(absent, unknown), renewedAt(5*minute)), until: 5 * minute, record: vetoed,
		},
		"at the last check": {
			given: justBefore("last check", renewLease), until: 10 * minute, record: vetoed,
			writes: []string{"10m0s cordon", "10m0s uncordon"}, also: refuted("machine-1"),
		},
		"between two checks of a drain": {
			given: all(attachVolume, after(10*minute+second, renewLease)), until: 10*minute + second, record: vetoed,
			writes: []string{"10m0s cordon", "10m0s taint out-of-service", "10m1s uncordon", "10m1s untaint out-of-service"},
		},
	})
}

func TestTheLeaseOfAKubeletThatSpokeLastIsWatchedFor40Seconds(t *testing.T) {
	shortWindow := func(f *fixture) { f.policy.Spec.GraceWindow = v1alpha1.Duration("12s") }
	run(t, map[string]story{
		"a silent Node does not wait": {given: shortWindow, until: 6 * minute, record: deletedAbsent, writes: deletedAt(5*minute + 12*second)},
		"waiting": {
			given: all(shortWindow, reportUnready, after(5*minute+20*second)), until: 5*minute + 39*second,
			record: "Confirming 3/3 MachineAbsent", message: "The Lease is watched until", also: earliestDeletion(5*minute + 40*second),
		},
		"not renewed": {given: all(shortWindow, reportUnready), until: 6 * minute, record: deletedAbsent, writes: deletedAt(5*minute + 40*second)},
		"renewed": {
			given: all(shortWindow, reportUnready, after(5*minute+39*second, renewLease)), until: 6 * minute, record: "Watching 0/3 LeaseRenewing",
		},
	})
}

func TestARenewalAfterTheSilenceMayBeANewcomers(t *testing.T) {
	replaced := func(f *fixture) { f.passedOver = []v1alpha1.SourceVerdict{running} }
	run(t, map[string]story{
		"none": {given: replaced, until: hour, record: deletedAbsent, writes: deletedAt(10 * minute)},
		"none, by a kubelet whose clock is ahead": {
			given: all(replaced, func(f *fixture) { f.lease.RenewTime = at(3 * hour) }), until: hour, record: deletedAbsent, writes: deletedAt(10 * minute),
		},
		"one, by a kubelet whose clock is behind": {
			given: all(replaced, after(minute, renewLease), func(f *fixture) { f.lease.RenewTime = at(-3 * hour) }), until: hour, record: "Watching 0/3 MachineRunning",
		},
		"one, long ago": {given: all(replaced, after(minute, renewLease)), until: hour, record: "Watching 0/3 MachineRunning", message: "may have taken the Node over"},
	})
}
