package lifecycle_test

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestAStoppedMachineHasTheShutdownTaintUntilItIsBack(t *testing.T) {
	const off = "Watching 0/3 MachineStopped"
	tainted, untainted := []string{"5m0s taint shutdown"}, []string{"5m0s taint shutdown", "6m0s untaint shutdown"}
	taintedByOther := func(f *fixture) {
		f.node.Spec.Taints = []corev1.Taint{{Key: "node.cloudprovider.kubernetes.io/shutdown", Effect: corev1.TaintEffectNoSchedule}}
	}
	run(t, map[string]story{
		"stopped":         {given: says(stopped), until: hour, record: off, message: "until the machine is started or destroyed", writes: tainted},
		"mode Manual":     {given: all(says(stopped), manual), until: hour, record: off},
		"mode DryRun":     {given: all(says(stopped), mode(v1alpha1.ModeDryRun)), until: hour, record: off},
		"opted out":       {given: all(says(stopped), optOut), until: hour, record: off},
		"a rival policy":  {given: all(says(stopped), rivalPolicy), until: hour, record: off},
		"already tainted": {given: all(says(stopped), taintedByOther), until: hour, record: off},
		"a fresh Lease":   {given: all(says(stopped), justBefore("read Node and Lease", renewLease)), until: 5 * minute, record: off},
		"powered off, and counted as gone": {
			given: says(poweredOff), until: hour, record: "Deleted 3/3 MachinePoweredOff", writes: append(tainted, deletedAt(10*minute)...),
		},
		"powered off, but the Lease is renewed": {
			given: all(says(poweredOff), after(7*minute, renewLease)), until: 8 * minute, record: "Watching 0/3 LeaseRenewing",
			writes: append(tainted, "7m30s untaint shutdown"),
		},
		"started, and still silent": {given: all(says(stopped), after(6*minute, says(running))), until: hour, record: "Watching 0/3 MachineRunning", writes: tainted},
		"the source fails":          {given: all(says(stopped), after(6*minute, says(unknown))), until: hour, record: "Watching 0/3 SourceUnknown", writes: tainted},
		"Ready":                     {given: all(says(stopped), after(6*minute, becomeReady)), until: hour, writes: untainted},
		"the kubelet reports": {
			given: all(says(stopped), after(6*minute, says(running), reportUnready)), until: hour, record: "Watching 0/3 MachineRunning", writes: untainted,
		},
		"opted out later": {given: all(says(stopped), after(6*minute, optOut)), until: hour, record: off, writes: untainted},
		"paused later":    {given: all(says(stopped), after(6*minute, pause)), until: hour, record: off, writes: untainted},
	})
}
