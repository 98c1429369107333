package sim

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	renewEvery = 10 * time.Second
	// monitorGrace is how long the control plane waits before it marks a Node Unknown.
	monitorGrace = 50 * time.Second
	detachTakes  = 15 * time.Second
)

// node is a Node object, with its Lease and workload.
type node struct {
	// Node is replaced on each write.
	*nodes.Node
	pool int
	// machine is the last whose kubelet has used the Node.
	machine *machine

	// While renewing, renewed is the first renewal in a row. Otherwise it is the last.
	renewing bool
	renewed  time.Time
	skew     time.Duration
	postedAt time.Time
	// markSkew is that of the control plane's clock when it last marked the Node Unknown.
	markSkew time.Duration

	// takenOver is true once a second machine has used the Node.
	evicted, takenOver bool
	deletedByOperator  bool
	// identifiedIn is the last call that asked which machine the Node is.
	identifiedIn int
	// hadVolumes is true once our taint has detached them.
	hadVolumes bool
	audit
}

func (n *node) lastRenewal(now time.Time) time.Time {
	if n.renewing {
		return n.renewed.Add(now.Sub(n.renewed).Truncate(renewEvery))
	}
	return n.renewed
}

func (n *node) attach(m *machine, now time.Time) {
	n.takenOver = n.takenOver || n.machine != m
	n.machine, n.renewing, n.renewed, n.skew, m.mayRegister = m, true, now, m.skew, false
}

// nativeID is empty for a Node that has no providerID, or a talos:// one.
func (n *node) nativeID() string {
	return choose(strings.HasPrefix(n.ProviderID, idPrefix), n.ProviderID, "")
}

func (n *node) hasAddress(address netip.Addr) bool {
	return address == n.Addresses[0] || strings.HasPrefix(n.ProviderID, talosPrefix) && n.ProviderID == talosPrefix+address.String()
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
	if s := w.pools[m.pool]; s.talosIDs {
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

func describe(summary *nodes.Node, m *machine) {
	summary.SystemUUID, summary.BootID = m.uuid, m.uuid[:8]+strconv.Itoa(m.boots)
	summary.Addresses = append(summary.Addresses[:0:0], m.address)
}

func (w *world) create(summary nodes.Node, pool int, m *machine) *node {
	summary.UID, summary.Created, summary.Since, summary.Health = types.UID(strconv.Itoa(w.next())), w.Now(), w.Now(), nodes.NeverReported
	summary.Transition, summary.ResourceVersion = w.Now(), string(summary.UID)
	n := &node{Node: &summary, pool: pool, machine: m}
	w.etcd.nodes = append(w.etcd.nodes, n)
	w.tally.Lifetimes++
	w.narrate("Node %s is created", n.Name)
	n.Manifest = manifest(n)
	w.publish(nil, n.Node)
	return n
}

func (w *world) edit(n *node, change func(*nodes.Node)) {
	old := n.Node
	n.Node = new(*old)
	change(n.Node)
	n.ResourceVersion, n.Manifest = strconv.Itoa(w.next()), manifest(n)
	w.publish(old, n.Node)
}

// manifest holds what the engine needs of a Node after its deletion.
func manifest(n *node) []byte {
	if n.IsReady() {
		return nil
	}
	conditions := ""
	if n.Health != nodes.NeverReported {
		conditions = fmt.Sprintf(`{"type":"Ready","status":%q,"lastTransitionTime":%q}`, choose(n.Health == nodes.Silent, "Unknown", "False"), n.Transition.Format(time.RFC3339))
	}
	return fmt.Appendf(nil, `{"metadata":{"name":%q,"uid":%q,"creationTimestamp":%q,"labels":{"pool":"%d"}},"spec":{"providerID":%q,"unschedulable":%t},`+
		`"status":{"addresses":[{"address":%q}],"nodeInfo":{"systemUUID":%q,"bootID":%q},"conditions":[%s]}}`,
		n.Name, n.UID, n.Created.Format(time.RFC3339), n.pool, n.ProviderID, n.Cordoned && !n.Marks.Cordon, n.Addresses[0], n.SystemUUID, n.BootID, conditions)
}

func (w *world) remove(n *node) {
	w.etcd.nodes, w.removed[n.UID] = without(w.etcd.nodes, n), n
	w.publish(n.Node, nil)
}

func (w *world) publish(old, current *nodes.Node) {
	if w.operator != nil {
		w.operator.watch(old, current)
	}
}

// followKubelet brings a machine's Node in line with what its kubelet can do now.
func (w *world) followKubelet(m *machine) {
	n := w.etcd.named(m.nodeName)
	if n == nil && m.reaches() && m.mayRegister {
		n = w.register(m)
	}
	switch {
	case n == nil:
	case m.reaches() && !n.renewing:
		n.attach(m, w.Now())
		w.noteRenewal(n)
		w.narrate("%s renews its Lease, from %s", n.Name, m.id)
		w.After(m.slowStatus, func() { w.postStatus(n) })
	case m.reaches() && n.Health != nodes.Silent:
		w.postStatus(n)
	case !m.reaches() && n.renewing && n.machine == m:
		w.fallSilent(n)
	}
}

func (w *world) postStatus(n *node) {
	m, health := n.machine, nodes.Ready
	if m.sick > 0 {
		health = nodes.Unhealthy
	}
	if !n.renewing || w.etcd.node(n.UID) != n {
		return
	}
	n.postedAt = w.Now()
	w.edit(n, func(summary *nodes.Node) {
		if describe(summary, m); summary.Health != health {
			w.setHealth(n, health, m.skew)
		}
	})
}

// setHealth is part of an edit, by a clock with that skew. The Node's Since is the earliest that an operator may take it for.
func (w *world) setHealth(n *node, health nodes.Health, skew time.Duration) {
	n.Health, n.Transition, n.Since = health, w.Now().Add(skew), w.Now().Add(min(skew, 0))
	n.LastStatus = time.Time{}
	if health == nodes.Silent {
		// A kubelet that renews its Lease posts a status at least this often.
		const statusEvery = 5 * time.Minute
		n.LastStatus = latest(n.postedAt, n.renewed.Add(-statusEvery)).Add(n.skew)
		n.Since = latest(n.Since, slices.MinFunc([]time.Time{n.LastStatus, w.Now()}, time.Time.Compare))
	}
	w.noteWitnessed(n)
	if health != nodes.Ready && !n.troubled {
		w.tally.Troubled++
	}
	n.troubled = n.troubled || health != nodes.Ready
	n.audit = audit{reputation: n.reputation}
	n.rememberedAtDeath = health == nodes.Silent && w.remembered(n) != nil
	w.narrate("%s is %s", n.Name, [...]string{nodes.Ready: "Ready", nodes.Unhealthy: "not Ready", nodes.Silent: "Unknown"}[health])
}

func (w *world) fallSilent(n *node) {
	last := n.lastRenewal(w.Now())
	n.renewed, n.renewing, n.missedSince, n.missedByKeysSince = last, false, time.Time{}, time.Time{}
	w.After(monitorGrace, func() {
		if !n.renewing && n.renewed.Equal(last) && (n.IsReady() || n.Health == nodes.Unhealthy) && w.etcd.node(n.UID) == n {
			w.edit(n, func(*nodes.Node) { w.setHealth(n, nodes.Silent, w.controlPlaneSkew) })
			n.markSkew = w.controlPlaneSkew
		}
	})
}

func (w *world) setMarks(n *node, want nodes.Marks) {
	marked := n.Marked(want)
	want = marked.Marks
	w.auditMarks(n, want)
	w.narrate("%s is marked %+v", n.Name, want)
	w.edit(n, func(summary *nodes.Node) { *summary = *marked })
	if want.OutOfService {
		w.After(detachTakes, func() {
			if n.Marks.OutOfService && n.HasVolumes && w.etcd.node(n.UID) == n {
				n.hadVolumes = true
				w.edit(n, func(summary *nodes.Node) { summary.HasVolumes = false })
			}
		})
	}
}

// restoreEtcd takes a snapshot now, and goes back to it after that time.
func (w *world) restoreEtcd(span time.Duration) {
	snapshot := w.etcd.clone()
	for _, n := range snapshot.nodes {
		n.renewed, n.renewing = n.lastRenewal(w.Now()), false
	}
	w.After(span, func() {
		w.narrate("etcd is restored")
		w.stopOperator(30 * time.Second)
		w.etcd = snapshot
		for _, n := range w.etcd.nodes {
			w.fallSilent(n)
		}
		for _, m := range w.machines {
			w.followKubelet(m)
		}
	})
}
