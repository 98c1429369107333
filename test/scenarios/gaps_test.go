package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
)

const proxmoxByUUID = "sources: [{proxmox: {$secret}, matchBy: [SystemUUID]}]"

// putHostToSleep takes a host offline, with a VM that is no Node.
func putHostToSleep(w *world, pve *proxmoxdouble.Double) {
	bystander := doubles.NewMachine(900)
	bystander.Place = proxmoxdouble.ThirdHost
	w.fleet.Put(bystander)
	pve.SetQuirks(proxmoxdouble.Quirks{OfflineHost: proxmoxdouble.ThirdHost})
}

func TestASleepingHostDoesNotKeepTheNodeOfAVMDestroyedOnAnother(t *testing.T) {
	for _, keys := range []string{"SystemUUID", "Name", "Name, SystemUUID"} {
		for when, fromTheStart := range map[string]bool{"from the start": true, "since the VM was remembered": false} {
			t.Run(keys+", asleep "+when, func(t *testing.T) {
				w, pve := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}, matchBy: ["+keys+"]}]")
				w.ready(onK3s)
				w.ready(onK3s)
				destroyed := w.ready(onK3s)
				neverSeen := w.dead(onK3s)
				onSleepingHost := w.silent(onK3s, at(proxmoxdouble.ThirdHost))
				if fromTheStart {
					putHostToSleep(w, pve)
				}
				w.run(toRemember)
				putHostToSleep(w, pve)
				w.destroy(destroyed)
				w.run(2 * time.Hour)
				w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
				w.expectKept(neverSeen, v1alpha1.ReasonSourceUnknown)
				w.expectKept(onSleepingHost, v1alpha1.ReasonSourceUnknown)
			})
		}
	}
}

func TestANodeThatMayHaveMovedToAnUnreadableVMIsKept(t *testing.T) {
	restoreCopy := func(w *world, of *member, host string) doubles.Machine {
		restored := of.Machine
		restored.Number += 100
		restored.Place = host
		w.fleet.Remove(of.Number)
		w.fleet.Put(restored)
		return restored
	}
	for name, move := range map[string]func(*world, *proxmoxdouble.Double, *member){
		"it has booted since, and its host is cut off": func(w *world, pve *proxmoxdouble.Double, m *member) {
			restoreCopy(w, m, proxmoxdouble.ThirdHost)
			putHostToSleep(w, pve)
			w.update(m, func(node *corev1.Node, _ *doubles.Machine) { node.Status.NodeInfo.BootID = "on the copy" })
		},
		"the VM has its name": func(w *world, pve *proxmoxdouble.Double, m *member) {
			restored := restoreCopy(w, m, proxmoxdouble.Host)
			pve.SetQuirks(proxmoxdouble.Quirks{Config: map[int]map[string]any{restored.Number: {"smbios1": "", "lock": "create"}}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, pve := newWorld(t, proxmoxdouble.Start, proxmoxByUUID)
			for range 4 {
				w.ready(onK3s)
			}
			moved, destroyed := w.ready(onK3s), w.ready(onK3s)
			w.run(toRemember)
			move(w, pve, moved)
			w.cutOff(moved)
			w.destroy(destroyed)
			w.run(2 * time.Hour)
			w.expectKept(moved, v1alpha1.ReasonSourceUnknown)
			w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
		})
	}
}

func TestAUUIDThatTwoNodesShareIsNotRememberedWhileAHostSleeps(t *testing.T) {
	w, pve := newWorld(t, proxmoxdouble.Start, proxmoxByUUID)
	unique, original := w.ready(onK3s), w.ready(onK3s)
	clone := w.ready(onK3s, at(proxmoxdouble.ThirdHost), func(node *corev1.Node, m *doubles.Machine) {
		m.UUID = original.UUID
		node.Status.NodeInfo.SystemUUID = original.UUID
	})
	putHostToSleep(w, pve)
	w.run(time.Hour)
	if w.remembered(unique) == "" || w.remembered(original) != "" || w.remembered(clone) != "" {
		t.Errorf("remembered %q, %q and %q", w.remembered(unique), w.remembered(original), w.remembered(clone))
	}
}

func TestANovaProjectOfSeveralPagesLosesTheNodeOfARememberedServer(t *testing.T) {
	w, nova := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}, matchBy: [Name]}]")
	nova.SetQuirks(openstackdouble.Quirks{PageSize: 1})
	w.ready(onK3s)
	w.ready(onK3s)
	destroyed, neverSeen := w.ready(onK3s), w.dead(onK3s)
	w.run(toRemember)
	w.destroy(destroyed)
	w.run(2 * time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.expectKept(neverSeen, v1alpha1.ReasonSourceUnknown)
}
