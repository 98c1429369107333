package sim

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// detachTakes is how long Kubernetes needs to detach the volumes of a Node that is tainted out of service.
const detachTakes = 15 * time.Second

// node is a Node object, with its Lease and workload.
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

	// While renewing, renewed is the first renewal in a row. Otherwise renewed is the last renewal.
	renewing bool
	renewed  time.Time
	// postedAt is when the kubelet last posted a status.
	postedAt time.Time
	// skew is that of the kubelet's clock.
	skew time.Duration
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

func (n *node) lastRenewal(now time.Time) time.Time {
	if n.renewing {
		return n.renewed.Add(now.Sub(n.renewed).Truncate(renewEvery))
	}
	return n.renewed
}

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

func (w *world) readLeases(_ context.Context, names []string) (map[string]nodes.Lease, error) {
	w.traceCall(apiStream, "ReadLeases", names)
	leases := make(map[string]nodes.Lease, len(names))
	for _, name := range names {
		if n := w.etcd.named(name); n != nil && !n.renewed.IsZero() {
			leases[name] = w.leaseOf(n)
		}
	}
	return leases, nil
}

func (w *world) leaseOf(n *node) nodes.Lease {
	if n.renewed.IsZero() {
		return nodes.Lease{}
	}
	renewed := n.lastRenewal(w.Now())
	return nodes.Lease{RenewTime: renewed.Add(n.skew), Written: renewed.Add(n.markSkew)}
}

var poolLabels = []nodes.Labels{nodes.NewLabels(map[string]string{"pool": "0"}), nodes.NewLabels(map[string]string{"pool": "1"})}

func (w *world) register(m *machine) *node {
	summary := nodes.Node{Name: m.nodeName, Labels: poolLabels[m.pool], ControlPlane: m.has(controlPlane), HasVolumes: m.has(attachedVolume)}
	s := w.pools[m.pool]
	if s.talosIDs {
		summary.ProviderID = talosPrefix + m.address.String()
	} else if s.matchBy == nil {
		summary.ProviderID = m.id
	}
	if m.has(managed) {
		summary.Manager = "Karpenter"
	}
	describe(&summary, m)
	return w.create(summary, m.pool, m)
}

// describe fills in what a kubelet reports of its machine.
func describe(summary *nodes.Node, m *machine) {
	summary.SystemUUID = m.uuid
	summary.BootID = m.uuid[:8] + strconv.Itoa(m.boots)
	summary.Addresses = []netip.Addr{m.address}
}

func (w *world) create(summary nodes.Node, pool int, m *machine) *node {
	serial := strconv.Itoa(w.nextSerial())
	summary.UID = types.UID(serial)
	summary.ResourceVersion = serial
	summary.Health = nodes.NeverReported
	summary.Created = w.Now()
	summary.Since = w.Now()
	summary.Transition = w.Now()
	n := &node{Node: &summary, pool: pool, machine: m}
	w.etcd.nodes = append(w.etcd.nodes, n)
	w.tally.Lifetimes++
	w.narrate("Node %s is created", n.Name)
	n.Manifest = manifest(n)
	w.publish(nil, n.Node)
	return n
}

// edit changes a copy of the Node's summary, since the operator's cache may still hold the old one.
func (w *world) edit(n *node, change func(*nodes.Node)) {
	old := n.Node
	n.Node = new(*old)
	change(n.Node)
	n.ResourceVersion = strconv.Itoa(w.nextSerial())
	n.Manifest = manifest(n)
	w.publish(old, n.Node)
}

// manifest holds what the engine needs of a Node after its deletion. As in the operator's cache, a Ready Node has none.
func manifest(n *node) []byte {
	if n.IsReady() {
		return nil
	}
	cordonedByHand := n.Cordoned && !n.Marks.Cordon
	metadata := fmt.Sprintf(`{"name":%q,"uid":%q,"creationTimestamp":%q,"labels":{"pool":"%d"}}`, n.Name, n.UID, n.Created.Format(time.RFC3339), n.pool)
	spec := fmt.Sprintf(`{"providerID":%q,"unschedulable":%t}`, n.ProviderID, cordonedByHand)
	status := fmt.Sprintf(`{"addresses":[{"address":%q}],"nodeInfo":{"systemUUID":%q,"bootID":%q},"conditions":[%s]}`,
		n.Addresses[0], n.SystemUUID, n.BootID, notReadyCondition(n))
	return fmt.Appendf(nil, `{"metadata":%s,"spec":%s,"status":%s}`, metadata, spec, status)
}

func notReadyCondition(n *node) string {
	if n.Health == nodes.NeverReported {
		return ""
	}
	status := "False"
	if n.Health == nodes.Silent {
		status = "Unknown"
	}
	return fmt.Sprintf(`{"type":"Ready","status":%q,"lastTransitionTime":%q}`, status, n.Transition.Format(time.RFC3339))
}

func (w *world) remove(n *node) {
	w.etcd.nodes = without(w.etcd.nodes, n)
	w.removed[n.UID] = n
	w.publish(n.Node, nil)
}

func (w *world) publish(old, current *nodes.Node) {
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
