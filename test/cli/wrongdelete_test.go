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
	run(t, 0, "check").prints("warning "+cutOff.Name+": The Node was deleted at", "although its machine was not gone")
}

func restoreAll(t *testing.T) {
	pool := newPool(t)
	first, second, destroyed := pool.Dead("first"), pool.Dead("second"), pool.Dead("destroyed")
	pool.Apply(quick, func(spec *v1alpha1.NodeCleanupPolicySpec) { spec.Restore = v1alpha1.RestoreManual })
	for _, member := range []*testbed.Member{first, second, destroyed} {
		member.AwaitDeleted()
	}
	run(t, 0, "restore", "--all").prints("No kubelet is known to run without its Node")
	for _, member := range []*testbed.Member{first, second} {
		pool.Fleet.Put(member.Machine)
		kubelet := kubeletsim.New(bed.Clientset, member.Node)
		kubelet.Resume()
		t.Cleanup(kubelet.Silence)
	}
	first.AwaitReason(v1alpha1.ReasonMachineReturned)
	second.AwaitReason(v1alpha1.ReasonMachineReturned)
	run(t, 0, "status").prints("Wrong deletes", "kubectl node-cleanup restore")

	run(t, 2, "restore", "--all", first.Name)
	run(t, 0, "restore", "--all").prints("node/"+first.Name+" restored", "node/"+second.Name+" restored")
	first.AwaitReady()
	second.AwaitReady()
	destroyed.ExpectNoNode()
}
