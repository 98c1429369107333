package talosdouble

import (
	"net/netip"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Node returns the Ready Node that the machine's kubelet registered at that time.
func (m Member) Node(registered time.Time) *nodes.Node {
	return &nodes.Node{
		Name: m.Name, UID: types.UID(m.NodeID), Created: registered, Since: registered, Health: nodes.Ready,
		Talos: true, ControlPlane: m.ControlPlane, MachineID: m.MachineID(), Addresses: []netip.Addr{m.Address},
	}
}
