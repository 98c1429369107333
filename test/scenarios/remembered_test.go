package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
)

const (
	hetzner       = "sources: [{hcloud: {$secret}}]"
	hetznerByName = "sources: [{hcloud: {$secret}, matchBy: [Name]}]"
	// toRemember is long enough to find a Node's machine, and toDelete for the default policy to delete a Node.
	toRemember = 3 * time.Minute
	toDelete   = 12 * time.Minute
)

// onTalos gives the Node the id that Talos's cloud controller sets, and the server another name.
func onTalos(node *corev1.Node, m *doubles.Machine) {
	node.Spec.ProviderID, m.Name = "talos://hcloud/"+m.IP, "server-of-"+m.Name
}

func onK3s(node *corev1.Node, _ *doubles.Machine) { node.Spec.ProviderID = "k3s://" + node.Name }

// registeredJustNow dates a Node, and its becoming Ready.
func registeredJustNow(w *world) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.CreationTimestamp = metav1.NewTime(w.now)
		node.Status.Conditions[0].LastTransitionTime = node.CreationTimestamp
	}
}

// withKeysOf gives a Node the address, the UUID and the id of another.
func withKeysOf(other *member) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID = other.object.Spec.ProviderID, other.object.Status.NodeInfo.SystemUUID
		node.Status.Addresses = slices.Clone(other.object.Status.Addresses)
	}
}

func (w *world) remembered(m *member) string {
	if identity := w.builder.Memory.Recall(w.nodes.Nodes()).Machine(w.nodes.Node(m.object.Name)); identity != nil {
		return identity.Machine
	}
	return ""
}

// newNamesake creates a machine now, under the name of a member's. Its kubelet has yet to register.
func (w *world) newNamesake(of *member) doubles.Machine {
	machine := doubles.NewMachine(of.Number + 1000)
	machine.Name, machine.Created = of.Name, w.now
	w.fleet.Put(machine)
	return machine
}

func TestAMachineDestroyedWhileTheOperatorIsDownIsAbsent(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	seenAlive, neverSeen := w.ready(onTalos, withVolume), w.dead(onTalos, withVolume)
	w.run(toRemember)
	w.runWithoutOperator(time.Minute)
	w.destroy(seenAlive)
	w.run(toDelete + lifecycle.VolumeWait)
	if w.expectDeleted(seenAlive, v1alpha1.EvidenceAbsent); !seenAlive.tainted {
		t.Error("its volume was not released")
	}
	w.expectKept(neverSeen, v1alpha1.Reason(v1alpha1.HoldStorage))
}

func TestAPoolThatIsReplacedWholeGoesOnceTheFailureHasSettled(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	workers := []*member{w.ready(onTalos), w.ready(onTalos), w.ready(onTalos)}
	w.run(toRemember)
	w.destroy(workers...)
	for range workers {
		w.ready(onTalos, registeredJustNow(w))
	}
	w.run(55 * time.Minute)
	for _, worker := range workers {
		w.expectKept(worker, v1alpha1.Reason(v1alpha1.HoldMassFailure))
	}
	w.run(20 * time.Minute)
	for _, worker := range workers {
		w.expectDeleted(worker, v1alpha1.EvidenceAbsent)
	}
}

func TestTheOnlyCloudNodeIsItsOwnWitness(t *testing.T) {
	for name, rotated := range map[string]bool{"with the credential that found it": false, "not with another": true} {
		t.Run(name, func(t *testing.T) {
			w, cloud := newWorld(t, hclouddouble.Start, hetzner)
			w.ready(withID(""))
			only := w.ready()
			w.run(toRemember)
			if w.runWithoutOperator(time.Minute); rotated {
				cloud.Rotate()
			}
			w.destroy(only)
			if w.run(toDelete); rotated {
				w.expectKept(only, v1alpha1.ReasonUnwitnessed)
			} else {
				w.expectDeleted(only, v1alpha1.EvidenceAbsent)
			}
		})
	}
}

func TestASpotPoolThatIsReclaimedWholeDoesNotWait(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret, regions: ["+awsdouble.Region+"]}, matchBy: [Name]}]")
	pool := []*member{w.ready(onK3s), w.ready(onK3s), w.ready(onK3s), w.ready(onK3s)}
	w.run(toRemember)
	for _, m := range pool {
		w.fleet.SetState(m.Number, doubles.Terminated)
	}
	w.cutOff(pool...)
	w.run(toDelete)
	for _, m := range pool {
		w.expectDeleted(m, v1alpha1.EvidenceTerminated)
	}
}

func TestAHostThatIsBackUnderANewNameBeforeItsNodeIsMarkedSupersedesIt(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	old := w.ready(onTalos)
	w.run(toRemember)
	renamed := w.ready(withKeysOf(old), onBoot(old.object.Status.NodeInfo.BootID), registeredJustNow(w))
	w.fleet.Remove(renamed.Number)
	w.run(20 * time.Second)
	w.cutOff(old)
	w.run(20 * time.Minute)
	if w.expectDeleted(old, v1alpha1.EvidencePresumed); old.tainted || old.record.Status.Sources[0].Reason != v1alpha1.ReasonSuperseded {
		t.Errorf("tainted: %t; %s", old.tainted, old)
	}
	if got := w.remembered(renamed); got != w.double.ProviderID(old.Machine) {
		t.Errorf("the new Node's machine is %q", got)
	}
}

func TestAMachineMadeAgainUnderItsNameDoesNotKeepTheOldNode(t *testing.T) {
	replace := func(t *testing.T, w *world) {
		w.ready(onK3s)
		replaced, movedOver := w.ready(onK3s), w.ready(onK3s)
		w.run(toRemember)
		// This one came in time to have run the Node.
		w.newNamesake(movedOver)
		w.run(5 * time.Minute)
		w.destroy(replaced, movedOver)
		w.run(time.Minute)
		w.newNamesake(replaced)
		w.run(2 * time.Hour)
		w.expectDeleted(replaced, v1alpha1.EvidenceAbsent)
		w.expectKept(movedOver, v1alpha1.ReasonMachineRunning)
		if replaced.record.Status.Reason == v1alpha1.ReasonMachineRunning {
			t.Errorf("the newcomer is taken for the old machine: %s", replaced)
		}
	}
	t.Run("Hetzner", func(t *testing.T) {
		w, _ := newWorld(t, hclouddouble.Start, hetznerByName)
		replace(t, w)
	})
	t.Run("Nova", func(t *testing.T) {
		w, _ := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}, matchBy: [Name]}]")
		replace(t, w)
	})
}

func TestOfClonesThatShareAUUIDOnlyTheDestroyedOneGoes(t *testing.T) {
	w, _ := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}, matchBy: [SystemUUID]}]")
	clone := func(node *corev1.Node, m *doubles.Machine) {
		m.UUID = doubles.NewMachine(1).UUID
		node.Spec.ProviderID, node.Status.NodeInfo.SystemUUID = "", m.UUID
	}
	w.ready(clone)
	w.ready(clone)
	destroyed, cutOff := w.ready(clone), w.ready(clone)
	w.run(toRemember)
	w.destroy(destroyed)
	w.run(time.Hour)
	w.cutOff(cutOff)
	w.run(time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestAnAddressThatPassesToAnotherNodesMachineKeepsNothing(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	heir, destroyed := w.ready(), w.ready(onTalos)
	w.run(toRemember)
	w.destroy(destroyed)
	heir.IP = destroyed.IP
	w.fleet.Put(heir.Machine)
	w.run(toDelete)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
}

func TestAMachineAtTheAddressOfADeletedNodeIsNotItsReturn(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	replaced, returned := w.ready(onTalos), w.ready(onTalos)
	w.ready(onTalos)
	w.run(toRemember)
	w.destroy(replaced, returned)
	w.run(toDelete)
	replacement := w.newNamesake(replaced)
	replacement.IP = replaced.IP
	w.fleet.Put(replacement, returned.Machine)
	w.run(2 * time.Hour)
	if replaced.record.Status.Reason == v1alpha1.ReasonMachineRunning || returned.record.Status.Reason != v1alpha1.ReasonMachineRunning {
		t.Errorf("the replaced one: %s; the one that is back: %s", replaced, returned)
	}
}

func TestAnUnclearMatchIsNotRemembered(t *testing.T) {
	w, _ := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}, matchBy: [Name]}]")
	single, twice, off := w.ready(onK3s), w.ready(onK3s), w.ready(onK3s, in(doubles.Off))
	w.newNamesake(twice)
	w.run(time.Hour)
	if w.remembered(single) == "" || w.remembered(twice) != "" || w.remembered(off) != "" {
		t.Errorf("remembered %q, %q and %q", w.remembered(single), w.remembered(twice), w.remembered(off))
	}
	w.fleet.SetState(off.Number, doubles.Running)
	if w.run(time.Hour + toRemember); w.remembered(off) == "" {
		t.Error("the next survey did not try again")
	}
}

func TestALostMemoryLeavesOnlyPresumption(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	destroyed, cutOff := w.ready(onTalos, withVolume), w.ready(onTalos)
	w.ready(onTalos)
	w.run(toRemember)
	w.runWithoutOperator(time.Minute)
	w.builder.Memory = &existence.Memory{}
	w.destroy(destroyed)
	w.cutOff(cutOff)
	w.run(time.Hour)
	w.expectKept(destroyed, v1alpha1.Reason(v1alpha1.HoldStorage))
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestAWeekOldMemoryLosesNoLiveNode(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetznerByName)
	w.ready(onK3s)
	rebuilt := w.ready(onK3s)
	w.run(toRemember)
	w.runWithoutOperator(24 * time.Hour)
	w.fleet.Remove(rebuilt.Number)
	w.newNamesake(rebuilt)
	// etcd is restored, with the Node and the memory as they were. The kubelet cannot get through.
	w.run(0)
	w.runWithoutOperator(6 * 24 * time.Hour)
	w.cutOff(rebuilt)
	w.run(2 * time.Hour)
	w.expectKept(rebuilt, v1alpha1.ReasonMachineRunning)
}

func TestAKubeletCannotTakeAnotherNodesMachine(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetzner)
	w.ready(onTalos)
	victim, liar := w.ready(onTalos), w.ready(onTalos)
	w.run(toRemember)
	machine := w.remembered(victim)
	w.update(liar, withKeysOf(victim))
	w.run(time.Hour)
	w.cutOff(victim)
	w.run(3 * time.Hour)
	w.expectKept(victim, v1alpha1.ReasonMachineRunning)
	if w.remembered(victim) != machine || w.remembered(liar) == machine {
		t.Errorf("the victim has %q, and the liar %q", w.remembered(victim), w.remembered(liar))
	}
}

func TestAContainerThatReportsItsHostsUUIDIsKeptWhileItIsStopped(t *testing.T) {
	w, pve := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}, matchBy: [SystemUUID]}]")
	w.ready(withID(""))
	container := w.silent(withID(""), in(doubles.Off))
	pve.SetQuirks(proxmoxdouble.Quirks{Listed: map[int]map[string]any{container.Number: {"type": "lxc"}}})
	w.run(time.Hour)
	w.expectKept(container, v1alpha1.ReasonMachineStopped)
}

func TestAMissByAMachineIDProvesNothing(t *testing.T) {
	w, _ := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}, matchBy: [SystemUUID]}]")
	w.ready(withID(""))
	noFirmware := w.silent(withID(""), func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.NodeInfo.SystemUUID = "0123456789abcdef0123456789abcdef"
	})
	w.run(time.Hour)
	w.expectKept(noFirmware, v1alpha1.ReasonSourceUnknown)
}

func TestMatchByIsAdvisedOnlyWhereAReadyNodeWouldTestIt(t *testing.T) {
	w, _ := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
	w.ready()
	bareMetal := w.dead(withID(""))
	w.run(time.Hour)
	if w.expectKept(bareMetal, v1alpha1.ReasonNoSource); !strings.Contains(bareMetal.String(), "It would have "+bareMetal.Name+" deleted") {
		t.Errorf("got %s", bareMetal)
	}
	w.ready(withID(""))
	if w.run(2 * time.Hour); !strings.Contains(bareMetal.String(), "Set matchBy") {
		t.Errorf("got %s", bareMetal)
	}
}
