package scenarios

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/awsdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/gcedouble"
	"nodecleanup.dev/node-cleanup/test/doubles/openstackdouble"
	"nodecleanup.dev/node-cleanup/test/doubles/vspheredouble"
)

// A Node's providerID can name another project or region than the one that its source lists, or nothing at all.

func TestGCEKeyOfAnotherProjectCleansUpTheNodesProject(t *testing.T) {
	w, gce := newWorld(t, gcedouble.Start, "sources: [{gce: {$secret}}]")
	gce.KeepAccountElsewhere()
	w.ready()
	dead := w.dead()
	w.run(3 * interval)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestEC2TakeoverIsSoughtInTheNodesOwnRegion(t *testing.T) {
	const zone = "us-west-2b"
	w, _ := newWorld(t, awsdouble.Start, "sources: [{aws: {$secret}}]")
	w.ready(at(zone))
	takenOver, dead := w.dead(at(zone)), w.dead(at(zone))
	rebuilt := doubles.NewMachine(9999)
	rebuilt.Name, rebuilt.Place, rebuilt.Created = takenOver.Name, zone, w.now.AddDate(0, 0, -1)
	w.fleet.Put(rebuilt)
	w.run(3 * interval)
	w.expectKept(takenOver, v1alpha1.ReasonStaleProviderID)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

// A list of several pages always has a gap, as Nova would not show in it that a cell is down.
func TestNovaListWithAGapKeepsNoNodeWhoseIDNamesItsRegion(t *testing.T) {
	w, nova := newWorld(t, openstackdouble.Start, "sources: [{openstack: {$secret}}]")
	regional := func(node *corev1.Node, m *doubles.Machine) {
		node.Spec.ProviderID = "openstack://" + openstackdouble.Region + "/" + m.UUID
	}
	w.ready(regional)
	w.ready(regional)
	dead := w.dead(regional)
	nova.SetQuirks(openstackdouble.Quirks{PageSize: 1})
	w.run(3 * interval)
	w.expectDeleted(dead, v1alpha1.EvidenceAbsent)
}

func TestVSphereIDThatNamesNoVMGoesByMatchBy(t *testing.T) {
	w, _ := newWorld(t, vspheredouble.Start, "sources: [{vsphere: {$secret}, matchBy: [SystemUUID]}]")
	bare := withID("vsphere://")
	w.ready(bare)
	doomed, cutOff := w.ready(bare), w.ready(bare)
	w.run(interval)
	w.destroy(doomed)
	w.run(time.Hour)
	w.cutOff(cutOff)
	w.run(8 * interval)
	w.expectDeleted(doomed, v1alpha1.EvidenceAbsent)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}
