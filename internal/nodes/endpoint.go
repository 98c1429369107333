package nodes

import (
	"math"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// endpoint says where a kubelet listens, in the least room that a summary can give that.
type endpoint struct {
	port uint16
	// internal holds, for IPv4 and for IPv6, the place of the first InternalIP among the Node's Addresses, counted from one.
	internal [2]uint8
}

func endpointOf(node *corev1.Node, addresses []netip.Addr) endpoint {
	port := node.Status.DaemonEndpoints.KubeletEndpoint.Port
	if port <= 0 || port > math.MaxUint16 {
		return endpoint{}
	}
	found := endpoint{port: uint16(port)}
	for _, address := range node.Status.Addresses {
		ip, err := netip.ParseAddr(address.Address)
		if address.Type != corev1.NodeInternalIP || err != nil {
			continue
		}
		ip = ip.Unmap()
		family := 0
		if ip.Is6() {
			family = 1
		}
		place := slices.Index(addresses, ip) + 1
		if found.internal[family] == 0 && place > 0 && place <= math.MaxUint8 {
			found.internal[family] = uint8(place)
		}
	}
	return found
}

// KubeletEndpoints returns the kubelet's port at the Node's first InternalIP of each family, as far as those can be dialled.
// The kubelet chooses all of that, so a link-local address, such as a metadata service's, is left out.
func (n *Node) KubeletEndpoints() []netip.AddrPort {
	var endpoints []netip.AddrPort
	for _, place := range n.endpoint.internal {
		if place == 0 || int(place) > len(n.Addresses) {
			continue
		}
		ip := n.Addresses[place-1]
		if ip.IsGlobalUnicast() || ip.IsLoopback() {
			endpoints = append(endpoints, netip.AddrPortFrom(ip.WithZone(""), n.endpoint.port))
		}
	}
	return endpoints
}
