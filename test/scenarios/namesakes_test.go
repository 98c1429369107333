package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
)

const hetznerByNameAndAddress = "sources: [{hcloud: {$secret}, matchBy: [Name, Address]}]"

// calledBy names a Node that has no providerID, its hostname label and its machine.
func calledBy(nodeName, label, machineName string) edit {
	return func(node *corev1.Node, m *doubles.Machine) {
		node.Name = nodeName
		node.Labels[corev1.LabelHostname] = label
		node.Spec.ProviderID = ""
		m.Name = machineName
	}
}

func TestAServerInAnotherDomainDoesNotKeepANodeOfItsShortName(t *testing.T) {
	const falkenstein, nuremberg = "node1.fsn1.example.com", "node1.nbg1.example.com"
	for name, label := range map[string]string{"with the full name as its hostname label": falkenstein, "with the short one": "node1"} {
		t.Run("it was seen alive, "+name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, hetznerByNameAndAddress)
			w.ready(onK3s)
			destroyed := w.ready(calledBy(falkenstein, label, falkenstein))
			cutOff := w.ready(calledBy(nuremberg, "node1", nuremberg))
			w.run(toRemember)
			w.destroy(destroyed)
			w.run(toDelete)
			w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
			w.cutOff(cutOff)
			w.run(time.Hour)
			w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
		})
		t.Run("it was never seen alive, "+name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, hetznerByNameAndAddress)
			w.ready(onK3s)
			destroyed := w.dead(calledBy(falkenstein, label, falkenstein))
			cutOff := w.silent(calledBy(nuremberg, "node1", nuremberg))
			w.run(time.Hour)
			w.expectDeleted(destroyed, v1alpha1.EvidencePresumed)
			w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
		})
	}
}

func TestOfTwoServersWithANodesNameTheOneAtItsAddressIsRemembered(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetznerByNameAndAddress)
	w.ready(onK3s)
	destroyed := w.ready(calledBy("node1", "node1", "node1.fsn1.example.com"))
	cutOff := w.ready(calledBy("node1.nbg1.example.com", "node1", "node1.nbg1.example.com"))
	w.run(toRemember)
	w.destroy(destroyed)
	w.run(toDelete)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.cutOff(cutOff)
	w.run(time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestAServerWithANodesShortNameAndAddressKeepsItWhateverItsDomain(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetznerByName)
	w.ready(onK3s)
	cutOff := w.silent(calledBy("node1.lan", "node1.lan", "node1.example.com"))
	destroyed := w.dead(calledBy("node1.dmz", "node1.dmz", "node1.example.org"))
	w.run(time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonSourceUnknown)
	w.expectDeleted(destroyed, v1alpha1.EvidencePresumed)
}

func TestAnEC2NodeIsFoundUnderTheDomainOfItsVPCsDHCPOptions(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret, regions: ["+awsdouble.Region+"]}, matchBy: [Name]}]")
	inOwnDomain := func(name string) edit { return calledBy(name+".corp.example.com", name+".corp.example.com", "worker") }
	w.ready(inOwnDomain("ip-10-0-0-100"))
	cutOff := w.silent(inOwnDomain("ip-10-0-0-101"))
	destroyed := w.dead(inOwnDomain("ip-10-0-0-102"))
	w.run(time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
	w.expectDeleted(destroyed, v1alpha1.EvidencePresumed)
}
