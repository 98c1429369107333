package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// This is one test because the talos source asks every Talos control plane of the cluster.
func TestTalosMembersAloneCleanUpADestroyedVMAndNothingElse(t *testing.T) {
	pool := newEmptyPool(t)
	talos, source := pool.StartTalos()
	noCloud := func(node *corev1.Node, machine *doubles.Machine) {
		testbed.Talos(node, machine)
		node.Spec.ProviderID = "talos://nocloud/" + machine.IP
	}
	cutOff, overridden, destroyed := pool.Dead("cut-off", noCloud), pool.Dead("overridden", noCloud), pool.Dead("destroyed", noCloud)
	for _, member := range []*testbed.Member{pool.Live("cp1", noCloud, testbed.ControlPlane), pool.Live("cp2", noCloud, testbed.ControlPlane), pool.Live("worker", noCloud), cutOff} {
		talos.Add(member.AsTalos())
	}
	underAnotherName := overridden.AsTalos()
	underAnotherName.Name = "talos-x1y-2z3"
	talos.Add(underAnotherName)

	talos.SetFault(cutOff.Name, talosdouble.Unreachable)
	talos.SetFault(talosdouble.Everyone, talosdouble.ControlPlanesOnly)
	pool.Apply(func(s *spec) { s.Sources = []v1alpha1.Source{source} })
	cutOff.AwaitHeld(v1alpha1.HoldSourceBlind, v1alpha1.HoldUnwitnessed)
	for _, fault := range []talosdouble.Fault{talosdouble.Empty, talosdouble.CutShort, talosdouble.SelfOnly} {
		before := destroyed.Await("asked about", func(s v1alpha1.NodeCleanupStatus) bool { return len(s.Sources) > 0 })
		talos.SetFault(talosdouble.Everyone, fault)
		destroyed.Await("Unknown for a new cause", func(s v1alpha1.NodeCleanupStatus) bool {
			return s.Reason == v1alpha1.ReasonSourceUnknown && s.Message != before.Message
		})
		destroyed.ExpectKept()
	}

	// The certificate runs out, and Talos replaces it.
	talos.ReplaceCertificates()
	talos.SetFault(talosdouble.Everyone, talosdouble.None)
	pool.SetSecret(source.Talos.SecretName(), map[string][]byte{"config": talos.Talosconfig(talosdouble.Reader)})
	if status := destroyed.AwaitDeleted(); status.Evidence != v1alpha1.EvidencePresumed {
		t.Errorf("deleted with %+v", status.Sources)
	}
	for _, member := range []*testbed.Member{cutOff, overridden} {
		member.AwaitReason(v1alpha1.ReasonMachineRunning)
		member.ExpectKept()
	}
}
