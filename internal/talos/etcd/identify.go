package etcd

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// member is an entry of etcd's member list.
type member struct {
	id uint64
	// name is the machine's short hostname, as it was typed. It is empty until the member first starts.
	name string
	// peers and clients are the addresses in its two kinds of URL.
	peers, clients []netip.Addr
	learner        bool
}

func hexID(id uint64) string { return strconv.FormatUint(id, 16) }

func (m member) String() string {
	return fmt.Sprintf("%s (%q)", hexID(m.id), text.Clip(m.name, 63))
}

// byHand is the way out of every doubt: a member that has left is done.
func (m member) byHand() string {
	return "If its machine is destroyed, run: talosctl -n <a live control plane> etcd remove-member " + hexID(m.id)
}

func (m member) hasNameOf(node *nodes.Node) bool {
	name := talosapi.NodeName(m.name)
	if name == "" {
		return false
	}
	return slices.ContainsFunc(talosapi.Names(node), func(n string) bool { return n == name || infra.ShortName(n) == name })
}

func (m member) hasAddressOf(node *nodes.Node) bool {
	return slices.ContainsFunc(talosapi.Addresses(node), func(a netip.Addr) bool { return slices.Contains(m.peers, a) })
}

func (m member) fits(node *nodes.Node) bool      { return m.hasNameOf(node) && m.hasAddressOf(node) }
func (m member) resembles(node *nodes.Node) bool { return m.hasNameOf(node) || m.hasAddressOf(node) }

// identify returns the Node's member, or nil if it has left. Names and addresses
// are reused, so it returns a doubt as well unless both are the Node's and no other's.
func identify(node *nodes.Node, cluster []*nodes.Node, members []member) (found *member, doubt string) {
	others := otherThan(node, cluster)
	slices.SortFunc(others, func(a, b *nodes.Node) int { return cmp.Compare(a.Name, b.Name) })
	candidates := candidatesFor(node, others, members)
	if len(candidates) == 0 {
		return nil, ""
	}

	m := candidates[0]
	rival := slices.IndexFunc(others, func(other *nodes.Node) bool { return isRival(other, node, m, members) })
	switch {
	case len(candidates) > 1:
		doubt = fmt.Sprintf("The etcd member %s is one of %d with this Node's name or address.", m, len(candidates))
	case !m.hasNameOf(node):
		doubt = fmt.Sprintf("The etcd member %s has this Node's address but not its name.", m)
	case !m.hasAddressOf(node):
		doubt = fmt.Sprintf("The etcd member %s has this Node's name but none of its addresses.", m)
	case rival >= 0:
		doubt = fmt.Sprintf("The etcd member %s has a name or address that the Node %s has too.", m, others[rival].Name)
	default:
		return &m, ""
	}
	return &m, doubt + " " + m.byHand()
}

// candidatesFor returns the members that have both the Node's name and its address.
// After them come the members that have only one of the two, and fit no other Node.
func candidatesFor(node *nodes.Node, others []*nodes.Node, members []member) []member {
	var fitting, partial []member
	for _, m := range members {
		if m.fits(node) {
			fitting = append(fitting, m)
		} else if m.resembles(node) && !slices.ContainsFunc(others, m.fits) {
			partial = append(partial, m)
		}
	}
	byID := func(a, b member) int { return cmp.Compare(a.id, b.id) }
	slices.SortFunc(fitting, byID)
	slices.SortFunc(partial, byID)
	return slices.Concat(fitting, partial)
}

// isRival says whether the member that fits the Node could be the other Node's.
func isRival(other, node *nodes.Node, m member, members []member) bool {
	if m.hasAddressOf(other) {
		return true
	}
	if !m.hasNameOf(other) {
		return false
	}
	// A member's name has no domain, so it is the same for node1.a and node1.b. Each is known by its address then.
	hasOwnMember := slices.ContainsFunc(members, func(own member) bool { return own.fits(other) })
	return !hasOwnMember || infra.SameName(other.Name, node.Name)
}

func otherThan(node *nodes.Node, cluster []*nodes.Node) []*nodes.Node {
	return slices.DeleteFunc(slices.Clone(cluster), func(n *nodes.Node) bool { return n.UID == node.UID && n.Name == node.Name })
}

// addressesToProbe returns every address at which the member's machine could
// answer. An address of the Node that has passed to another Node is left out.
func addressesToProbe(m member, node *nodes.Node, cluster []*nodes.Node) []netip.Addr {
	own := slices.Clone(talosapi.Addresses(node))
	for _, other := range otherThan(node, cluster) {
		own = slices.DeleteFunc(own, func(a netip.Addr) bool { return slices.Contains(other.Addresses, a) })
	}
	addresses := slices.Concat(m.peers, m.clients, own)
	slices.SortFunc(addresses, netip.Addr.Compare)
	return slices.Compact(addresses)
}
