package existence

import (
	"context"
	"net/netip"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// PortState is what came of dialling a port.
type PortState uint8

const (
	// PortSilent covers a time-out and an unreachable host, which a firewall also makes of a live one.
	PortSilent PortState = iota
	// PortAccepts comes from a kubelet that runs, or is frozen.
	PortAccepts
	// PortRefuses comes from a live host whose kubelet is dead, or from a firewall on the way.
	PortRefuses
)

// Prober dials all of the endpoints side by side, and sends nothing. An endpoint that it leaves out of the result is silent.
type Prober func(ctx context.Context, endpoints []netip.AddrPort) map[netip.AddrPort]PortState

// AddressesOfReady returns the addresses at which another host than a silent Node's would answer.
func AddressesOfReady(cluster []*nodes.Node) map[netip.Addr]bool {
	addresses := make(map[netip.Addr]bool, len(cluster))
	for _, node := range cluster {
		if !node.IsReady() {
			continue
		}
		for _, address := range node.Addresses {
			addresses[address] = true
		}
	}
	return addresses
}
