package e2e

import (
	"os/exec"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/kubevirtdouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func TestKubeVirtKeepsAStoppedVMAndCleansUpDeletedOnes(t *testing.T) {
	t.Parallel()
	host, err := kubevirtdouble.StartHost(t.Context())
	testbed.Must(t, err)
	t.Cleanup(func() { testbed.Must(t, host.Stop()) })
	namespace, err := host.NewNamespace(t.Context())
	testbed.Must(t, err)
	reader, err := host.ServiceAccount(t.Context(), namespace, kubevirtdouble.Reader)
	testbed.Must(t, err)

	// onHost creates the Node's VM, and gives the Node the providerID that follows from that.
	onHost := func(providerID func(name, uid string) string) testbed.Edit {
		return func(node *corev1.Node, machine *doubles.Machine) {
			uid, err := host.Put(t.Context(), namespace, *machine)
			testbed.Must(t, err)
			node.Spec.ProviderID = providerID(machine.Name, uid)
		}
	}
	onKubeVirt := onHost(func(name, _ string) string { return "kubevirt://" + name })
	onHarvester := onHost(func(_, uid string) string { return "harvester://" + uid })
	withNoID := onHost(func(name, _ string) string { return "rke2://" + name })

	pool := bed.NewPool(t)
	pool.SetSecret(pool.Name, map[string][]byte{"kubeconfig": kubevirtdouble.Kubeconfig(reader, namespace)})
	pool.Live("witness", onKubeVirt)
	stopped := pool.Live("stopped", onKubeVirt)
	deleted := []*testbed.Member{pool.Live("kubevirt", onKubeVirt), pool.Live("harvester", onHarvester), pool.Live("bare", withNoID)}
	pool.Apply(func(spec *v1alpha1.NodeCleanupPolicySpec) {
		source := &v1alpha1.KubeVirtSource{Credential: testbed.Credential(pool.Name)}
		spec.Sources = []v1alpha1.Source{{KubeVirt: source, MatchBy: []v1alpha1.MatchKey{v1alpha1.MatchBySystemUUID}}}
	})
	stopped.AwaitIdentified(5)
	suggestion, err := exec.CommandContext(t.Context(), bed.Binary, "plan", "--suggest", "--kubeconfig", bed.Kubeconfig).CombinedOutput()
	testbed.Must(t, err)
	testbed.Contains(t, string(suggestion), "- kubevirt: {secretRef: {name: kubevirt}} # 4 Nodes")

	stopped.Kubelet.Silence()
	stopped.Machine.State = doubles.Off
	_, err = host.Put(t.Context(), namespace, stopped.Machine)
	testbed.Must(t, err)
	for _, member := range deleted {
		member.Kubelet.Silence()
		testbed.Must(t, host.Remove(t.Context(), namespace, member.Name))
	}

	for _, member := range deleted {
		if evidence := member.AwaitDeleted().Evidence; evidence != v1alpha1.EvidenceAbsent {
			t.Errorf("%s was deleted on %s evidence", member.Name, evidence)
		}
	}
	stopped.AwaitReason(v1alpha1.ReasonMachineStopped)
	stopped.ExpectKept()
}
