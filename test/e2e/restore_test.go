package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
	"nodecleanup.dev/node-cleanup/test/shield"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestNodeThatTheCloudControllerDeletedIsRestoredWithNoKubeletRestart(t *testing.T) {
	pool := newPool(t)
	pool.Apply(func(s *spec) { s.NotReadyFor, s.Restore = "1h", v1alpha1.RestoreAutomatic })
	_, ready := pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonMissingPermission)
	testbed.Contains(t, ready.Message, "create nodes", "restore.enabled")

	// A new Node is NotReady until its network is up, and the cloud does not know its machine yet.
	young := pool.Draft("young", testbed.Label("team", "blue")).Boot(func(k *kubeletsim.Kubelet) { k.Ready = corev1.ConditionFalse })
	pool.Fleet.Remove(young.Machine.Number)
	stopPeer := shield.RunPeer(t, pool, bed.Clientset)
	young.AwaitReason(v1alpha1.ReasonNodeRemoved)
	stopPeer()

	young.Kubelet.SetReady(corev1.ConditionTrue)
	pool.Fleet.Put(young.Machine)
	young.AwaitEvent(string(v1alpha1.ReasonDeletedByOther))
	young.Await("refused for want of the right", func(s v1alpha1.NodeCleanupStatus) bool {
		return s.Reason == v1alpha1.ReasonDeletedByOther && strings.Contains(s.Message, "creating Nodes is not allowed")
	})

	testbed.Must(t, bed.AllowRestores(t.Context()))
	young.AwaitPhase(v1alpha1.PhaseRestored)
	if node := young.AwaitReady(); node.UID == young.Node.UID || node.Labels["team"] != "blue" || node.Spec.ProviderID != young.Node.Spec.ProviderID {
		t.Errorf("restored as %+v", node)
	}
	young.AwaitEvent(string(v1alpha1.ReasonRestored))
	pool.AwaitCondition(v1alpha1.ConditionReady, v1alpha1.ReasonReady)
}

func TestAReadyNodeThatWasDeletedByMistakeIsRestoredOnCommand(t *testing.T) {
	pool := newPool(t)
	member := pool.Live("mistake", testbed.Label("team", "blue"))
	pool.Apply()
	member.AwaitIdentified(2)
	testbed.Must(t, bed.Client.Delete(t.Context(), member.Node))
	testbed.Contains(t, member.AwaitReason(v1alpha1.ReasonNodeRemoved).Message, "while it was Ready", "restore "+member.Name)
	if output, err := exec.Command(bed.Binary, "restore", member.Name, "--kubeconfig", bed.Kubeconfig).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if node := member.AwaitReady(); node.Labels["team"] != "blue" {
		t.Errorf("restored as %+v", node)
	}
}

func TestOurOwnWrongDeleteIsReportedAndUndoneByCommand(t *testing.T) {
	pool := newPool(t)
	taint := corev1.Taint{Key: "example.com/gpu", Effect: corev1.TaintEffectNoSchedule}
	withCIDR := func(node *corev1.Node, _ *doubles.Machine) { node.Spec.PodCIDR = "10.244.7.0/24" }
	hidden := pool.Live("hidden", withCIDR, func(node *corev1.Node, _ *doubles.Machine) { node.Spec.Taints = []corev1.Taint{taint} })
	pool.Apply()
	hidden.Destroy()
	hidden.AwaitDeleted()

	pool.Fleet.Put(hidden.Machine)
	hidden.Kubelet.Resume()
	testbed.Contains(t, hidden.AwaitReason(v1alpha1.ReasonMachineReturned).Message, "restore "+hidden.Name)
	hidden.AwaitEvent(string(v1alpha1.ReasonMachineReturned))

	restore := func() error {
		if output, err := exec.Command(bed.Binary, "restore", hidden.Name, "--kubeconfig", bed.Kubeconfig).CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return nil
	}
	squatter := pool.Live("squatter", withCIDR)
	testbed.Contains(t, fmt.Sprint(restore()), squatter.Name, "10.244.7.0/24", "reboot")
	testbed.Must(t, bed.Client.Delete(t.Context(), squatter.Node))

	testbed.Must(t, restore())
	hidden.AwaitPhase(v1alpha1.PhaseRestored)
	if node := hidden.AwaitReady(); node.Spec.Unschedulable || node.Spec.Taints[0].Key != taint.Key || node.Spec.PodCIDR != "10.244.7.0/24" {
		t.Errorf("restored as %+v", node.Spec)
	}
	testbed.Contains(t, fmt.Sprint(restore()), "exists")
}
