package scenarios

import (
	"path"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/azuredouble"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/ocidouble"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/proxmoxdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/vspheredouble"
)

func TestEC2NodesNamedAfterTheirInstanceNeedNoProviderID(t *testing.T) {
	w, aws := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret, regions: ["+awsdouble.Region+"]}, matchBy: [Name]}]")
	byName := func(node *corev1.Node, m *doubles.Machine) {
		node.Name, node.Spec.ProviderID = path.Base(aws.ProviderID(*m)), ""
		node.Labels[corev1.LabelHostname] = node.Name
	}
	w.ready(byName)
	withID, withoutID, forgotten, cutOff := w.silent(in(doubles.Terminated)), w.silent(byName, in(doubles.Terminated)), w.dead(byName), w.silent(byName)
	w.run(3 * interval)
	w.expectDeleted(withID, v1alpha1.EvidenceTerminated)
	w.expectDeleted(withoutID, v1alpha1.EvidenceTerminated)
	w.expectDeleted(forgotten, v1alpha1.EvidencePresumed)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestEC2NotFoundForARunningInstanceDeletesNothing(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret}}]")
	w.ready()
	dead, justLaunched, otherRegion := w.dead(), w.dead(), w.silent(at("us-west-2b"))
	// The credential's account has nothing in this region.
	otherAccount := w.dead(at("ap-south-1a"))
	w.run(2 * time.Minute)
	w.fleet.Put(justLaunched.Machine)
	w.run(time.Hour)

	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
	w.expectKept(justLaunched, v1alpha1.ReasonMachineRunning)
	w.expectKept(otherRegion, v1alpha1.ReasonMachineRunning)
	w.expectKept(otherAccount, v1alpha1.ReasonUnwitnessed)
}

func TestOneLiveNodeInAnotherAccountHoldsAllAbsenceButNoTombstone(t *testing.T) {
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret}}]")
	w.ready()
	foreign := w.ready()
	w.fleet.Remove(foreign.Number)
	absent, terminated := w.dead(), w.silent(in(doubles.Terminated))
	w.run(4 * interval)
	w.expectKept(absent, v1alpha1.ReasonSourceBlind)
	w.expectDeleted(terminated, v1alpha1.EvidenceTerminated)

	// Once that Node is cut off, the survey is clean, and only the memory of it stands in the way.
	w.cutOff(foreign)
	w.run(time.Hour)
	w.expectKept(foreign, v1alpha1.ReasonVerdictRefuted)
	w.expectDeleted(absent, v1alpha1.EvidenceAbsent)
}

func TestOCINotFoundIsNeverGone(t *testing.T) {
	w, _ := newWorld(t, ocidouble.Start, "sources: [{oci: {$secret}}]")
	w.ready()
	notFound, terminated := w.dead(), w.silent(in(doubles.Terminated))
	w.run(5 * interval)
	w.expectKept(notFound, v1alpha1.ReasonSourceUnknown)
	w.expectDeleted(terminated, v1alpha1.EvidenceTerminated)
}

func TestGCETerminatedIsStoppedAndAnUnreachableZoneIsUnknown(t *testing.T) {
	w, gce := newWorld(t, gcedouble.Start, "sources: [{gce: {$secret}}]")
	w.ready()
	off, inOutage, dead := w.silent(in(doubles.Off)), w.dead(at("europe-west1-c")), w.dead()
	gce.SetZoneDown("europe-west1-c")
	w.run(5 * interval)
	w.expectKept(off, v1alpha1.ReasonMachineStopped)
	w.expectKept(inOutage, v1alpha1.ReasonSourceUnknown)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestNovaCellThatIsDownIsUnknown(t *testing.T) {
	w, nova := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}}]")
	w.ready()
	inOutage, shelved, dead := w.silent(at("cell2")), w.silent(in(doubles.Halted)), w.silent(in(doubles.Terminated))
	nova.SetQuirks(openstackdouble.Quirks{DownCell: "cell2"})
	w.run(5 * interval)
	w.expectKept(inOutage, v1alpha1.ReasonSourceUnknown)
	w.expectKept(shelved, v1alpha1.ReasonMachineStopped)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestProxmoxVMIDThatPassedToAnotherVMIsGone(t *testing.T) {
	w, _ := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}, matchBy: [SystemUUID]}]")
	w.ready()
	reused := w.silent(func(_ *corev1.Node, m *doubles.Machine) { m.UUID = doubles.NewMachine(9999).UUID })
	byUUID, cutOff := w.dead(withID("talos://nocloud/10.0.0.7")), w.silent(withID("talos://nocloud/10.0.0.8"))
	w.run(3 * interval)
	w.expectDeleted(reused, v1alpha1.EvidenceAbsent)
	w.expectDeleted(byUUID, v1alpha1.EvidenceAbsent)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestScaleSetDeletedWholeGoesAfterSettlingAndWithinTheRateLimit(t *testing.T) {
	w, _ := newWorld(t, azuredouble.Start, "sources: [{azure: {$secret}}], limits: {deletionsPerHour: 3}")
	w.ready(func(node *corev1.Node, _ *doubles.Machine) { node.Labels["other"] = "pool" })
	var set []*member
	for range 5 {
		set = append(set, w.dead(at("spot"), changedJustNow(w)))
	}
	expect := func(kept int, reason v1alpha1.Reason) {
		t.Helper()
		if left := len(w.nodes.Nodes()) - 1; left != kept {
			t.Fatalf("%d Nodes are left, want %d: %s", left, kept, set[4])
		}
		for _, m := range set {
			if m.node != nil {
				w.expectKept(m, reason)
			}
		}
	}
	w.run(59 * time.Minute)
	expect(5, v1alpha1.Reason(v1alpha1.HoldMassFailure))
	w.run(time.Hour)
	expect(2, v1alpha1.Reason(v1alpha1.HoldRateLimited))
	w.run(2 * time.Minute)
	expect(0, "")
}

func TestNodesOfOtherProvidersCostNoCall(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onHCloud)
	fixes := map[*member]string{}
	for id, fix := range map[string]string{
		"": "matchBy", "hrobot://9": "hrobot", "hcloud://bm-9": "hrobot", "k3s://n1": "matchBy",
		"aws:///eu-central-1a/0a1b2c3d4e-5f60718293a4b5c6/fargate-ip-10-0-0-1.eu-central-1.compute.internal": "lease",
	} {
		fixes[w.dead(withID(id))] = fix
	}
	w.run(time.Hour)
	for m, fix := range fixes {
		if w.expectKept(m, v1alpha1.ReasonNoSource); !strings.Contains(m.record.Status.Message, fix) {
			t.Errorf("the fix should name %s: %s", fix, m)
		}
	}
	if calls := w.fleet.Calls(); calls != 0 {
		t.Errorf("made %d calls", calls)
	}

	w.ready()
	dead := w.dead()
	w.run(3 * interval)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestNodeThatAnotherMachineTookOverWhileNobodyWatchedIsKept(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onHCloud)
	w.ready()
	takenOver, dead := w.dead(), w.dead()
	rebuilt := doubles.NewMachine(9999)
	rebuilt.Name, rebuilt.Created = takenOver.Name, w.now.AddDate(0, 0, -1)
	w.fleet.Put(rebuilt)
	w.run(3 * interval)
	w.expectKept(takenOver, v1alpha1.ReasonStaleProviderID)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestCredentialThatAProxyEchoesStaysOutOfTheRecord(t *testing.T) {
	w, nova := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}}]")
	dead := w.dead()
	w.run(interval)
	w.fleet.SetFault(doubles.ServerError)
	w.run(interval)
	w.expectKept(dead, v1alpha1.ReasonSourceUnknown)
	for _, credential := range nova.Credentials() {
		if strings.Contains(dead.String(), credential) {
			t.Errorf("the record holds a credential: %s", dead)
		}
	}
}

func TestProxmoxVMThatIsHiddenOrOnAnOfflineHostIsKeptWhileADeletedOneGoes(t *testing.T) {
	w, proxmox := newWorld(t, proxmoxdouble.Start, "sources: [{proxmox: {$secret}}]")
	w.ready()
	hidden, offline, dead := w.silent(), w.silent(at("pve2")), w.dead()
	proxmox.SetQuirks(proxmoxdouble.Quirks{NoQuorum: true})
	w.run(4 * interval)
	w.expectKept(dead, v1alpha1.ReasonSourceUnknown)

	proxmox.SetQuirks(proxmoxdouble.Quirks{DeniedByPool: hidden.Number, OfflineHost: "pve2"})
	w.run(4 * interval)
	w.expectKept(hidden, v1alpha1.ReasonSourceUnknown)
	w.expectKept(offline, v1alpha1.ReasonSourceUnknown)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestVSphereCleansUpAndFailsOverOnlyWhatItCanVouchFor(t *testing.T) {
	w, vCenter := newWorld(t, vspheredouble.Start, "sources: [{vsphere: {$secret}}], stoppedMachines: Failover, limits: {massFailurePercent: 100}")
	w.ready()
	destroyed, hidden, off, onLostHost, neverFound := w.ready(), w.ready(), w.ready(), w.ready(at(vspheredouble.SecondDatacenter)), w.dead()
	w.run(toRemember)
	vCenter.SetQuirks(vspheredouble.Quirks{Hidden: hidden.Number, HostState: "notResponding"})
	w.destroy(destroyed)
	w.cutOff(hidden)
	for _, m := range []*member{off, onLostHost} {
		w.cutOff(m)
		w.fleet.SetState(m.Number, doubles.Off)
	}
	w.run(2 * time.Hour)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.expectKept(hidden, v1alpha1.ReasonSourceUnknown)
	w.expectKept(neverFound, v1alpha1.ReasonSourceUnknown)
	if w.expectKept(onLostHost, v1alpha1.ReasonMachineExists); onLostHost.tainted || !off.tainted || off.node == nil {
		t.Errorf("got %s and %s", onLostHost, off)
	}
}
