package testbed

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/test/doubles"
)

// KubeletPort listens at a loopback address of its own until the test ends. The Edit gives a Node that address and port.
func KubeletPort(t *testing.T) (Edit, net.Listener) {
	t.Helper()
	number := numbers.Add(1)
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", fmt.Sprintf("127.2.%d.%d:0", number>>8&255, number&255))
	Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	endpoint := netip.MustParseAddrPort(listener.Addr().String())
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: endpoint.Addr().String()}}
		node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(endpoint.Port())
	}, listener
}

// OnMachineOf is an Edit that gives a Node another's firmware UUID and addresses, as a reinstall does.
func OnMachineOf(other *Member) Edit {
	return func(node *corev1.Node, _ *doubles.Machine) {
		node.Status.NodeInfo.SystemUUID = other.Node.Status.NodeInfo.SystemUUID
		node.Status.Addresses = slices.Clone(other.Node.Status.Addresses)
	}
}
