package lifecycle_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func switchedOff(f *fixture) {
	f.policy.Spec.StoppedMachines = v1alpha1.Failover
	says(poweredOff)(f)
}

func boot(f *fixture) {
	f.node.Status.NodeInfo.BootID = "boot-2"
	all(says(running), becomeReady)(f)
}

func TestFailover(t *testing.T) {
	const failedOver = "FailedOver 3/3 MachinePoweredOff"
	writes := func(later ...string) []string {
		return append([]string{"5m0s taint shutdown", "10m0s taint out-of-service"}, later...)
	}
	undone := func(when string) []string { return writes(when+" untaint out-of-service", when+" untaint shutdown") }
	untouched := []string{"5m0s taint shutdown"}
	run(t, map[string]story{
		"the Node is tainted after N verdicts and a last check, and stays": {
			given: switchedOff, until: 15 * minute, record: failedOver, message: "The Node stays", writes: writes(),
			also: askedAt(5*minute, 450*second, 10*minute, 10*minute, 11*minute, 12*minute, 750*second, 13*minute, 14*minute, 15*minute),
		},
		"the count promises no deletion": {
			given: switchedOff, until: 6 * minute, record: "Confirming 1/3 MachinePoweredOff", writes: untouched,
			also: func(f *fixture) {
				if status := f.status(); status.EarliestDeletion != nil || !status.EarliestFailover.Time.Equal(at(10*minute)) {
					f.Errorf("got %+v", status)
				}
			},
		},
		"the last check finds it running": {given: all(switchedOff, justBefore("last check", says(running))), until: 10 * minute, record: "Watching 0/3 MachineRunning", writes: untouched},
		"the Lease is renewed by then":    {given: all(switchedOff, justBefore("last check", renewLease)), until: 10 * minute, record: "Watching 0/3 LeaseRenewing", writes: append(untouched, "10m0s untaint shutdown")},
		"a hold applies":                  {given: all(switchedOff, massFailure), until: 30 * minute, record: "Held 3/3 MassFailure", writes: untouched},
		"so does the rate limit":          {given: all(switchedOff, limit(0)), until: 30 * minute, record: "Held 3/3 RateLimited", writes: untouched},
		"no etcd member is removed":       {given: all(switchedOff, etcdMember), until: hour, record: failedOver, writes: writes()},
		"a restart changes nothing":       {given: all(switchedOff, after(11*minute, downUntil(12*minute))), until: hour, record: failedOver, writes: writes()},
		"a taint that was taken off is set again after a last check": {
			given: all(switchedOff, after(11*minute, func(f *fixture) { nodes.SetMarks(f.node, nodes.Marks{Shutdown: true}) })),
			until: hour, record: failedOver, writes: writes("11m0s taint out-of-service"),
		},

		"the machine boots": {given: all(switchedOff, after(hour, boot)), until: hour, writes: undone("1h0m0s")},
		"with an attachment left, the taint waits": {
			given: all(switchedOff, attachVolume, after(hour, boot)), until: 61 * minute, record: "FailedOver 3/3 MachineRunning", message: attachment, writes: writes("1h0m0s untaint shutdown"),
		},
		"until that is gone": {
			given: all(switchedOff, attachVolume, after(hour, boot), after(61*minute, detachVolume)), until: 2 * hour, writes: writes("1h0m0s untaint shutdown", "1h1m0s untaint out-of-service"),
		},
		"but not for ever": {given: all(switchedOff, attachVolume, after(hour, boot)), until: 2 * hour, writes: writes("1h0m0s untaint shutdown", "1h2m0s untaint out-of-service")},
		"a kubelet that never was off is freed at once": {given: all(switchedOff, attachVolume, after(hour, becomeReady)), until: hour, writes: undone("1h0m0s")},
		"the machine runs, and its kubelet stays silent": {
			given: all(switchedOff, attachVolume, after(11*minute, says(running))), until: 15 * minute, record: "Watching 0/3 MachineRunning",
			writes: writes("12m0s untaint shutdown", "13m0s untaint out-of-service"),
		},
		"an opt-out undoes it": {given: all(switchedOff, after(hour, optOut)), until: hour, record: "Held 3/3 OptedOut", writes: undone("1h0m0s")},
		"so does a pause":      {given: all(switchedOff, after(hour, pause)), until: hour, record: "Held 3/3 DryRun", writes: undone("1h0m0s")},
		"and a source that cannot tell": {
			given: all(switchedOff, after(11*minute, says(unknown))), until: 13 * minute, record: "Watching 0/3 SourceUnknown", writes: writes("12m0s untaint out-of-service"),
		},

		"a machine that is destroyed later loses its Node as usual": {
			given: all(switchedOff, after(11*minute, says(absent))), until: 20 * minute, record: deletedAbsent,
			writes: writes("12m0s untaint out-of-service", "17m0s cordon", "17m0s delete"),
		},
		"an approval of the failover is none of the delete": {
			given: all(switchedOff, manual, after(11*minute, approve(v1alpha1.HoldAwaitingApproval)), after(12*minute, says(absent))), until: hour,
			record: "Held 3/3 AwaitingApproval", writes: []string{"11m0s taint out-of-service", "12m30s untaint out-of-service"},
		},
	})
}

func TestAFailoverTakesAPlaceUnderTheRateLimit(t *testing.T) {
	other := &v1alpha1.NodeCleanupStatus{Policy: "pool", Phase: v1alpha1.PhaseFailedOver, Failover: &v1alpha1.FailoverStatus{StartedAt: metav1.NewMicroTime(at(0))}}
	f := newFixture(t, limit(1))
	f.noteOther(newNode("off", corev1.ConditionUnknown, -hour), other)
	f.runUntil(2 * hour)
	f.wantWrites(deletedAt(hour)...)
}

func TestPodsThatCannotBeReadDoNotKeepTheTaintOnAStartedMachine(t *testing.T) {
	f := newFixture(t, switchedOff, attachVolume)
	f.runUntil(hour)
	boot(f)
	f.record.Status.WriteFailure = &v1alpha1.WriteFailure{Write: v1alpha1.WriteRead, Since: metav1.NewMicroTime(f.now)}
	for waited, want := range map[time.Duration]bool{lifecycle.VolumeWait - second: true, lifecycle.VolumeWait: false} {
		snapshot := f.snapshot()
		snapshot.Now, snapshot.Record, snapshot.Node = f.now.Add(waited), f.record, summary(f.node)
		decision := lifecycle.Decide(snapshot)
		if got := decision.Need == lifecycle.NeedWorkload; got != want {
			t.Errorf("after %s, waiting for the pods is %t", waited, got)
		}
		if !want && decision.Marks.OutOfService {
			t.Errorf("after %s the taint stays", waited)
		}
	}
}
