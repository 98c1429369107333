package scenarios

import (
	"net/netip"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/doubles/hclouddouble"
	"nodecleanup.dev/node-cleanup/test/doubles/talosdouble"
)

const (
	onlyLease       = "sources: [{lease: {silentFor: 24h}}]"
	hetznerAndLease = "sources: [{hcloud: {$secret}}, {lease: {silentFor: 24h}}]"
)

// inARack is a Node that no cloud knows.
func inARack(node *corev1.Node, _ *doubles.Machine) { node.Spec.ProviderID = "" }

func TestBesideACloudLeaseDecidesOnlyForTheNodesInTheRack(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetznerAndLease)
	w.readyPool(6)
	destroyed, cutOff, off := w.dead(changedJustNow(w)), w.silent(), w.silent(in(doubles.Off))
	racked := w.dead(inARack)

	w.run(toDelete)
	w.expectDeleted(destroyed, v1alpha1.EvidenceAbsent)
	w.expectKept(racked, v1alpha1.ReasonAwaitingTimeout)

	w.run(48 * time.Hour)
	w.expectDeleted(racked, v1alpha1.EvidencePresumed)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
	w.expectKept(off, v1alpha1.ReasonMachineStopped)
}

func TestLeaseDoesNotStandInForACloudThatIsDown(t *testing.T) {
	w, double := newWorld(t, hclouddouble.Start, hetznerAndLease)
	w.readyPool(3)
	cutOff, racked := w.silent(), w.dead(inARack)
	w.run(time.Minute)
	double.Rotate()
	w.run(48 * time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonSourceUnknown)
	w.expectDeleted(racked, v1alpha1.EvidencePresumed)
}

// reinstall has a member's Node fall silent, and its machine register another three minutes later.
func (w *world) reinstall(old *member, edits ...edit) *member {
	w.cutOff(old)
	w.run(3 * time.Minute)
	successor := w.ready(append(edits, withKeysOf(old), registeredJustNow(w))...)
	w.fleet.Remove(successor.Number)
	return successor
}

// expectReinstalled checks that the Node went as absent although it had a volume, and was never tainted out of service.
func (w *world) expectReinstalled(old, successor *member) {
	w.t.Helper()
	w.expectDeleted(old, v1alpha1.EvidenceAbsent)
	w.expectUntainted(old)
	if status := old.record.Status; status.Reason != v1alpha1.ReasonSuperseded || !strings.Contains(status.Message, successor.Name) {
		w.t.Errorf("got %s", old)
	}
	if successor.node == nil || successor.record != nil {
		w.t.Errorf("the successor was touched: %s", successor)
	}
}

func TestAReinstalledMachinesOldNodeGoesInTheUsualTimes(t *testing.T) {
	for name, test := range map[string]struct {
		spec  string
		where edit
	}{
		"under lease":                 {onlyLease, inARack},
		"under a cloud":               {hetzner, withVolume},
		"under a cloud, beside lease": {hetznerAndLease, withVolume},
		"with no source that owns it": {hetzner, inARack},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, test.spec)
			w.readyPool(3)
			old := w.ready(test.where, withVolume)
			w.run(toRemember)
			successor := w.reinstall(old)
			w.run(6 * time.Minute)
			w.expectKept(old, v1alpha1.ReasonSuperseded)
			w.run(3 * time.Minute)
			w.expectReinstalled(old, successor)
		})
	}
}

func TestARackThatIsReinstalledWholeIsNoMassFailure(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, onlyLease)
	w.ready(inARack)
	rack := w.readyPool(4, inARack, withVolume)
	w.run(time.Minute)
	w.cutOff(rack...)
	w.run(30 * time.Minute)
	successors := map[*member]*member{}
	for _, old := range rack {
		successors[old] = w.ready(withKeysOf(old), registeredJustNow(w))
	}
	w.run(7 * time.Minute)
	for old, successor := range successors {
		w.expectReinstalled(old, successor)
	}
}

func TestACloneAtTheAddressOfAMachineThatTheCloudStillSeesSupersedesNothing(t *testing.T) {
	w, _ := newWorld(t, hclouddouble.Start, hetznerAndLease)
	w.readyPool(3)
	cutOff := w.ready()
	w.run(toRemember)
	w.cutOff(cutOff)
	w.run(3 * time.Minute)
	clone := w.ready(withKeysOf(cutOff), registeredJustNow(w), func(node *corev1.Node, m *doubles.Machine) {
		node.Spec.ProviderID = w.double.ProviderID(*m)
	})
	w.run(48 * time.Hour)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
	if clone.node == nil {
		t.Error("the clone's Node was deleted")
	}
}

// talosCluster lets a world run on the Talos double, which has members of its own in place of a Fleet.
type talosCluster struct {
	*talosdouble.Double
	talosconfig []byte
}

func (c talosCluster) Secret() map[string][]byte       { return map[string][]byte{"config": c.talosconfig} }
func (c talosCluster) Credentials() []string           { return []string{string(c.talosconfig)} }
func (c talosCluster) Rotate()                         { c.ReplaceCertificates() }
func (talosCluster) ProviderID(doubles.Machine) string { return "" }

// install makes a Node's machine a member at that address.
func (c talosCluster) install(address string, controlPlane bool) edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		member := c.Add(talosdouble.Member{Name: node.Name, Address: netip.MustParseAddr(address), ControlPlane: controlPlane})
		node.Status.NodeInfo.OSImage = "Talos (v1.13.5)"
		node.Status.NodeInfo.MachineID = member.MachineID()
		node.Status.Addresses[0].Address = address
		if controlPlane {
			node.Labels["node-role.kubernetes.io/control-plane"] = ""
		}
	}
}

func TestAReinstalledTalosMachinesOldNodeDoesNotWaitForDiscoveryToForgetIt(t *testing.T) {
	const controlPlane, worker = true, false
	w, talos := newWorld(t, func(*doubles.Fleet) talosCluster {
		double, err := talosdouble.Start()
		if err != nil {
			t.Fatal(err)
		}
		return talosCluster{double, double.Talosconfig(talosdouble.Reader)}
	}, "sources: [{talos: {$secret}}]")
	w.builder.Dial = talos.Dial
	w.ready(talos.install("127.0.0.2", controlPlane))
	w.ready(talos.install("127.0.0.3", worker))
	old := w.ready(talos.install("127.0.0.4", worker), withVolume)
	cutOff := w.silent(talos.install("127.0.0.5", worker))
	w.run(toRemember)

	successor := w.reinstall(old, talos.install("127.0.0.4", worker))
	w.run(9 * time.Minute)
	w.expectReinstalled(old, successor)
	w.expectKept(cutOff, v1alpha1.ReasonMachineRunning)
}

func TestAnAgentWithAWrongClockKeepsItsNodeAndRefutesTheCloud(t *testing.T) {
	for name, skew := range map[string]time.Duration{"behind": -9 * time.Hour, "ahead": 90 * 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			w, _ := newWorld(t, hclouddouble.Start, hetzner)
			heartbeat := func(node *corev1.Node, _ *doubles.Machine) {
				node.Status.Conditions = append(node.Status.Conditions[:1], corev1.NodeCondition{
					Type:               "KernelDeadlock",
					LastHeartbeatTime:  metav1.NewTime(w.now.Add(skew)),
					LastTransitionTime: metav1.NewTime(w.now.AddDate(-1, 0, 0)),
				})
			}
			w.readyPool(3)
			hidden := w.dead(changedJustNow(w), heartbeat)
			w.run(6 * time.Minute)
			w.expectKept(hidden, v1alpha1.ReasonMachineAbsent)

			for range 12 {
				w.update(hidden, heartbeat)
				w.run(5 * time.Minute)
				w.expectKept(hidden, v1alpha1.ReasonAgentReporting)
			}

			// The agent has stopped, but the cloud has been wrong about this machine before.
			w.run(24 * time.Hour)
			w.expectKept(hidden, v1alpha1.ReasonVerdictRefuted)
		})
	}
}
