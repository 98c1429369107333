package sim

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// detachTakes is how long Kubernetes needs to detach the volumes of a Node that is tainted out of service.
const detachTakes = 15 * time.Second

// karpenterMarkers are those of a Node that Karpenter manages.
var karpenterMarkers = nodes.From(&corev1.Node{
	ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"karpenter.sh/nodepool": "default"}},
}).Markers

// node is a Node object, with its workload.
type node struct {
	// Node is replaced on each write.
	*nodes.Node
	pool int
	// machine is the last whose kubelet has used the Node.
	machine *machine
	// takenOver is true once a second machine has used the Node.
	takenOver bool
	// failedOverIn is the Transition that began the outage in which the Node was last failed over.
	failedOverIn time.Time

	// registeredBy is the installation that has registered the Node, and usedBy the last whose kubelet has used the Node.
	registeredBy, usedBy installation
	// isOwed is true if the Node has registered again, and is to get what its predecessor had.
	isOwed bool

	// renewals are those of the Lease, for as long as the kubelet has this Node.
	renewals
	// postedAt is when the kubelet last posted a status.
	postedAt time.Time
	// markSkew is that of the control plane's clock when the Node was last marked Unknown.
	markSkew time.Duration

	evicted           bool
	deletedByOperator bool
	// identifiedIn is the last call that asked which machine the Node is.
	identifiedIn int
	// hadVolumes is true once our taint has detached the Node's volumes.
	hadVolumes bool
	audit
}

// describes returns the installation that the Node's status tells of.
func (n *node) describes() installation {
	return installation{uuid: n.SystemUUID, machineID: n.MachineID}
}

func (n *node) isCordonedByHand() bool { return n.Cordoned && !n.Marks.Cordon }

// nativeID is empty for a Node that has no providerID, or a talos:// one.
func (n *node) nativeID() string {
	if strings.HasPrefix(n.ProviderID, idPrefix) {
		return n.ProviderID
	}
	return ""
}

// hasStaleID says whether another machine has taken the Node over, and left its providerID as it was.
func (n *node) hasStaleID() bool { return n.nativeID() != "" && n.nativeID() != n.machine.id }

// hasAddress says whether the Node has that address in its status, or in a talos:// providerID.
func (n *node) hasAddress(address netip.Addr) bool {
	if address == n.Addresses[0] {
		return true
	}
	addressInID, isTalos := strings.CutPrefix(n.ProviderID, talosPrefix)
	return isTalos && addressInID == address.String()
}

// abandoned says whether the Node's machine is destroyed, or has joined under another name.
func (n *node) abandoned() bool { return !n.machine.exists() || n.machine.nodeName != n.Name }

func (w *world) register(m *machine) *node {
	summary := blankNode
	summary.Name = m.nodeName
	summary.Labels = poolLabels[m.pool]
	summary.ControlPlane = m.has(controlPlane)
	summary.HasVolumes = m.has(attachedVolume)
	s := w.pools[m.pool]
	if s.talosIDs {
		summary.ProviderID = talosPrefix + m.address.String()
	} else if s.matchBy == nil {
		summary.ProviderID = m.id
	}
	if m.has(managed) {
		summary.Markers = karpenterMarkers
	}
	summary.PodCIDRs = w.allocatePodCIDR()
	describe(&summary, m)
	n := w.create(summary, m)
	n.registeredBy = m.installation
	w.noteRegistration(n)
	return n
}

// allocatePodCIDR returns a range that no Node has. The controller manager goes on from the last one, unless it has restarted or wrapped around.
func (w *world) allocatePodCIDR() nodes.PodCIDRs {
	if w.reusesPodCIDRs {
		w.lastPodCIDR = 0
	}
	for {
		w.lastPodCIDR++
		cidr := nodes.PodCIDRs(fmt.Sprintf("10.%d.%d.0/24", 128+w.lastPodCIDR/256, w.lastPodCIDR%256))
		if w.holderOf(cidr) == nil {
			return cidr
		}
	}
}

func (w *world) holderOf(cidr nodes.PodCIDRs) *node {
	return find(w.etcd.nodes, func(n *node) bool { return n.PodCIDRs == cidr })
}

// describe fills in what a kubelet reports of its machine.
func describe(summary *nodes.Node, m *machine) {
	summary.SystemUUID = m.uuid
	summary.MachineID = m.machineID
	summary.BootID = m.bootID()
	summary.Addresses = []netip.Addr{m.address}
}

func (w *world) create(summary nodes.Node, m *machine) *node {
	serial := strconv.Itoa(w.nextSerial())
	summary.UID = types.UID(serial)
	summary.ResourceVersion = serial
	summary.Created = w.Now()
	summary.Since = w.Now()
	summary.Transition = w.Now()
	n := &node{Node: &summary, pool: poolOf(&summary), machine: m, usedBy: m.installation}
	w.etcd.nodes = append(w.etcd.nodes, n)
	w.noteStrength(n.pool)
	w.tally.Lifetimes++
	w.narrate("Node %s is created", n.Name)
	n.setManifest()
	w.publish(nil, n.Node)
	w.endAbsence(n)
	return n
}

// edit changes a copy of the Node's summary, since the operator's cache may still hold the old one.
func (w *world) edit(n *node, change func(*nodes.Node)) {
	old := n.Node
	n.Node = new(*old)
	change(n.Node)
	n.ResourceVersion = strconv.Itoa(w.nextSerial())
	n.setManifest()
	w.publish(old, n.Node)
}

// setManifest leaves a Ready Node without one, as the operator's cache does.
func (n *node) setManifest() {
	n.Manifest = nil
	if !n.IsReady() {
		n.Manifest = manifest(n)
	}
}

func (w *world) publish(old, current *nodes.Node) {
	w.stirControllers()
	if w.operator != nil {
		w.operator.watch(old, current)
	}
}

func (w *world) setMarks(n *node, want nodes.Marks) {
	marked := n.Marked(want)
	want = marked.Marks
	w.auditMarks(n, want)
	w.narrate("%s is marked %+v", n.Name, want)
	w.edit(n, func(summary *nodes.Node) { *summary = *marked })
	if want.OutOfService {
		w.After(detachTakes, func() {
			if n.Marks.OutOfService && n.HasVolumes && w.etcd.holds(n) {
				n.hadVolumes = true
				w.edit(n, func(summary *nodes.Node) { summary.HasVolumes = false })
			}
		})
	}
}
