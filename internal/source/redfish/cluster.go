package redfish

import (
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// cluster holds the Nodes by the key of their firmware's UUID.
type cluster map[string][]*nodes.Node

func newCluster(all []*nodes.Node) cluster {
	c := make(cluster, len(all))
	for _, node := range all {
		if key := keyOf(node); key != "" {
			c[key] = append(c[key], node)
		}
	}
	return c
}

// keyOf is empty for a Node that no BMC can be tied to.
func keyOf(node *nodes.Node) string {
	if !node.HasFirmwareUUID() {
		return ""
	}
	return infra.UUIDKey(node.SystemUUID)
}

// doubtAbout says why the Node's UUID need not be its server's alone, or is empty.
func (c cluster) doubtAbout(node *nodes.Node) string {
	key := keyOf(node)
	if key == "" {
		return "the Node's systemUUID is a placeholder, or is not from the firmware"
	}
	for _, other := range c[key] {
		if other.UID != node.UID && !isReinstall(node, other) {
			return "another Node has the same systemUUID"
		}
	}
	return ""
}

// isReinstall says whether two Nodes with one UUID are one server's, before and after. Two servers would not share an address.
func isReinstall(a, b *nodes.Node) bool {
	if a.IsReady() && b.IsReady() {
		return false
	}
	return slices.ContainsFunc(a.Addresses, func(address netip.Addr) bool { return slices.Contains(b.Addresses, address) })
}

// readyNode returns the name of a Ready Node that has the UUID, or "".
func (c cluster) readyNode(key string) string {
	for _, node := range c[key] {
		if node.IsReady() {
			return node.Name
		}
	}
	return ""
}
