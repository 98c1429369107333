package match

import (
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// outranks says whether a candidate matches by every key that the other does, and by more.
func (c candidate) outranks(other candidate) bool {
	return c.by != other.by && c.by&other.by == other.by
}

// bestOf returns the candidates that no other outranks.
func bestOf(found []candidate) []candidate {
	return slices.DeleteFunc(slices.Clone(found), func(weaker candidate) bool {
		return slices.ContainsFunc(found, func(other candidate) bool { return other.outranks(weaker) })
	})
}

// withoutDisproved drops each candidate that one of the winners outranks by a key in which it plainly differs from the Node.
// A key that the provider does not report disproves nothing, and nor does a name, since a running machine can be renamed.
func (r *round) withoutDisproved(node *nodes.Node, found, winners []candidate) []candidate {
	return slices.DeleteFunc(slices.Clone(found), func(weaker candidate) bool {
		if weaker.by.Has(infra.ByUUID) && r.trustsUUID(node) {
			// A machine with the Node's UUID may be a restored copy that has taken the Node over.
			return false
		}
		for _, winner := range winners {
			if !winner.outranks(weaker) {
				continue
			}
			lacking := winner.by &^ weaker.by
			if lacking.Has(infra.ByUUID) && r.hasAnotherUUID(node, weaker.machine) {
				return true
			}
			if lacking.Has(infra.ByAddress) && listsFamilyOf(weaker.machine, sharedAddresses(node, winner.machine)) {
				return true
			}
		}
		return false
	})
}

// sharedAddresses returns the Node's addresses that are the machine's too.
func sharedAddresses(node *nodes.Node, machine *infra.Machine) []netip.Addr {
	return addressesIn(machine, addressesOf(node))
}

func addressesIn(machine *infra.Machine, addresses []netip.Addr) []netip.Addr {
	var shared []netip.Addr
	for _, address := range addresses {
		if slices.ContainsFunc(machine.Addresses, func(network netip.Prefix) bool { return network.Contains(address) }) {
			shared = append(shared, address)
		}
	}
	return shared
}

// listsFamilyOf says whether the machine has any address of the same IP version as one of those.
func listsFamilyOf(machine *infra.Machine, addresses []netip.Addr) bool {
	for _, network := range machine.Addresses {
		if slices.ContainsFunc(addresses, func(address netip.Addr) bool { return address.Is4() == network.Addr().Is4() }) {
			return true
		}
	}
	return false
}

// namesakeInOtherDomain returns a machine that matches by no name, but has a silent Node's short name
// and also its address or UUID. The provider may only know the Node's machine under another domain.
func (r *round) namesakeInOtherDomain(node *nodes.Node) *infra.Machine {
	for _, found := range r.index.matches(node, infra.ByAddress|infra.ByUUID) {
		if found.machine.State == infra.StateTerminated || r.isStranger(node, found) {
			continue
		}
		for _, name := range namesOf(node) {
			if slices.ContainsFunc(r.index.byShortName[infra.ShortName(name)], func(n namedMachine) bool { return n.machine == found.machine }) {
				return found.machine
			}
		}
	}
	return nil
}
