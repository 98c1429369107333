package cli

import (
	"strings"
	"testing"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// agentRemoved has an administrator remove the kubelet from a machine that stays on, and delete its Node.
func agentRemoved(t *testing.T) {
	pool := newPool(t)
	retired := pool.Dead("retired")
	pool.Fleet.Put(retired.Machine)
	pool.Apply(quick)
	retired.AwaitReason(v1alpha1.ReasonMachineRunning)

	kubectl(t, "delete", "node", retired.Name)
	status := retired.Await("deleted, with its machine found", func(s v1alpha1.NodeCleanupStatus) bool {
		return s.Phase == v1alpha1.PhaseDeleted && s.Reason == v1alpha1.ReasonMachineRunning
	})
	testbed.Contains(t, status.Message, "No kubelet renews its Lease, so the Node stays deleted")
	retired.ExpectNoNode()
	if report := run(t, 0, "check").stdout; strings.Contains(report, "restore "+retired.Name) {
		t.Error("check advises a restore")
	}
}

func wrongDelete(t *testing.T) {
	pool := newPool(t)
	// No controller manager runs here to mark a Node Unknown, so this one is created so.
	cutOff := pool.Dead("cut-off")
	pool.Apply(quick, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Restore = v1alpha1.RestoreManual })
	cutOff.AwaitDeleted()

	pool.Fleet.Put(cutOff.Machine)
	kubelet := kubeletsim.New(bed.Clientset, cutOff.Node)
	kubelet.Resume()
	t.Cleanup(kubelet.Silence)
	cutOff.AwaitReason(v1alpha1.ReasonMachineReturned)
	run(t, 3, "check").prints("failed "+cutOff.Name+": The Node was deleted, but its kubelet runs", "restore "+cutOff.Name, "It has restore: Manual")

	// As check advises.
	kubectl(t, "patch", "ncp", pool.Name, "--type", "merge", "-p", `{"spec":{"restore":"Automatic"}}`)
	cutOff.AwaitPhase(v1alpha1.PhaseRestored)
	cutOff.AwaitReady()
	run(t, 0, "check").prints("warning "+cutOff.Name+" was deleted at", "although its machine was not gone")
}
