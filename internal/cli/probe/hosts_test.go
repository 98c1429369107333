package probe

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func nodeAt(address string, ready corev1.ConditionStatus) *nodes.Node {
	node := &corev1.Node{Status: corev1.NodeStatus{
		Addresses:  []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
		Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready}},
	}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = 10250
	return nodes.From(node)
}

func TestEachHostIsDialledOnceAndThoseToComeShareAWait(t *testing.T) {
	ready := nodeAt("127.0.0.1", corev1.ConditionTrue)
	overdue := nodeAt("127.0.0.2", corev1.ConditionUnknown)
	answering := nodeAt("127.0.0.3", corev1.ConditionUnknown)
	silent := nodeAt("127.0.0.4", corev1.ConditionUnknown)
	var dials []string
	hosts := newHostLog(func(_ context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]existence.PortState {
		var addresses []string
		for _, endpoint := range slices.SortedFunc(slices.Values(endpoints), netip.AddrPort.Compare) {
			addresses = append(addresses, endpoint.Addr().String())
		}
		dials = append(dials, strings.Join(addresses, " "))
		return map[netip.AddrPort]existence.PortState{answering.KubeletEndpoints()[0]: existence.PortAccepts}
	}, []*nodes.Node{ready})
	stateOf := func(node *nodes.Node) existence.PortState {
		return hosts.probe(t.Context(), node.KubeletEndpoints())[node.KubeletEndpoints()[0]]
	}

	if hosts.hasDialled() {
		t.Error("a new log has dialled")
	}
	stateOf(overdue)
	for _, node := range []*nodes.Node{overdue, answering, silent, nodeAt("127.0.0.1", corev1.ConditionUnknown)} {
		hosts.expect(node)
	}
	for range 2 {
		if stateOf(overdue) != existence.PortSilent || stateOf(silent) != existence.PortSilent || stateOf(answering) != existence.PortAccepts {
			t.Errorf("got %v", hosts.states)
		}
	}
	if want := []string{"127.0.0.2", "127.0.0.3 127.0.0.4"}; !slices.Equal(dials, want) || !hosts.hasDialled() {
		t.Errorf("dialled %q, want %q", dials, want)
	}
}
