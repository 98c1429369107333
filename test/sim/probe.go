package sim

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file plays the network between the operator and the kubelets' ports.
//
// Every fault that cuts a machine off does so from the operator too. Only the two faults here leave a silent Node's host reachable.

const (
	// lockOut keeps a running kubelet from the API server, as an expired certificate does.
	lockOut kind = "lock the kubelet out"
	// crashKubelet stops the kubelet on a host that stays up.
	crashKubelet kind = "crash the kubelet"
)

const kubeletPort = 10250

// network is what a firewall does to the operator's connections.
type network string

const (
	openNetwork network = ""
	dropsAll    network = "drops every probe"
	// rejectsAll refuses for the dead hosts too.
	rejectsAll network = "rejects every probe"
)

// reply is what a Node's own host makes of a probe, and whether the operator can believe that.
type reply uint8

const (
	noReply reply = iota
	// doubtfulRefusal may be a firewall's, as no Ready Node accepts a connection.
	doubtfulRefusal
	clearReply
)

// refusedInDoubt is the one way in which a reachable host may lose its Node to a time-out.
const refusedInDoubt = "no cloud source: the host refused the probe, while no Ready Node accepted it"

// blankNode has a kubelet port at its first address. Only nodes.From can give a summary that.
var blankNode = *nodes.From(&corev1.Node{Status: corev1.NodeStatus{
	Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "10.0.0.0"}},
	DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
}})

// withKubeletPort stands for the port in the first status that a kubelet posts to its restored Node, since a summary cannot be given one later.
func withKubeletPort(object *corev1.Node) *corev1.Node {
	object = object.DeepCopy()
	object.Status.DaemonEndpoints.KubeletEndpoint.Port = kubeletPort
	return object
}

// restartKubelet stops the kubelet for that long. It registers when it starts again, although the machine has not booted.
func (w *world) restartKubelet(m *machine, takes time.Duration) {
	m.mayRegister = true
	m.registersAt = time.Time{}
	w.afflict(m, &m.crashed, takes)
}

// isReachable says whether the host is up, and on the network.
func (m *machine) isReachable() bool {
	return m.state == infra.StateRunning && m.booting == 0 && m.cutOff == 0
}

// probe is an existence.Prober.
func (w *world) probe(_ context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]existence.PortState {
	w.traceCall(probeStream, "Dial", endpoints)
	states := make(map[netip.AddrPort]existence.PortState, len(endpoints))
	for _, endpoint := range endpoints {
		states[endpoint] = w.portAt(endpoint.Addr())
	}
	return states
}

func (w *world) portAt(address netip.Addr) existence.PortState {
	if w.network == rejectsAll {
		return existence.PortRefuses
	}
	host := find(w.machines, func(m *machine) bool { return m.address == address && m.isReachable() })
	switch {
	case host == nil, w.network == dropsAll:
		return existence.PortSilent
	case host.crashed > 0:
		return existence.PortRefuses
	}
	return existence.PortAccepts
}

// replyOf says what the Node's own host would make of a probe now.
func (c *checker) replyOf(n *node) reply {
	m := n.machine
	// A host that has moved to another address cannot be found before its kubelet says so.
	if c.network != openNetwork || !m.isReachable() || m.address != n.Addresses[0] {
		return noReply
	}
	if m.crashed > 0 && !c.readyNodesAccept() {
		return doubtfulRefusal
	}
	return clearReply
}

// readyNodesAccept says whether any three of the Nodes that the operator takes for Ready have one among them that accepts a connection.
func (c *checker) readyNodesAccept() bool {
	const dialled = 3
	var accepting, others int
	for _, cached := range c.Nodes() {
		if !cached.IsReady() || poolOf(cached) != c.pool {
			continue
		}
		if c.portAt(cached.Addresses[0]) == existence.PortAccepts {
			accepting++
		} else {
			others++
		}
	}
	return accepting > 0 && others < dialled
}

// auditProbe checks that a time-out does not delete the Node of a host which answered in the last check.
func (w *world) auditProbe(n *node, last look) {
	if last.reply != clearReply || !last.restsOnTimeout() || n.abandoned() {
		return
	}
	if !n.isApproved(v1alpha1.HoldHostAnswers) {
		w.violate(reachableLoss, "%s was deleted on a time-out, although its host answers", n.Name)
	}
}

// restsOnTimeout says whether nothing but silence speaks against the Node.
func (l look) restsOnTimeout() bool { return !l.byCloud && !l.off && !l.succeeded }

// answersInPlaceOf says whether a host answers at a dead Node's address, with no Ready Node to show that it is another.
func (w *world) answersInPlaceOf(n *node) bool {
	address := n.Addresses[0]
	if w.network != openNetwork || w.portAt(address) == existence.PortSilent {
		return false
	}
	return !w.anyNode(func(other *node) bool { return other.IsReady() && other.Addresses[0] == address })
}
