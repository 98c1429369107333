package match

import (
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// machineIndex finds an inventory's machines by id, name, address and UUID.
type machineIndex struct {
	byID        map[string]*infra.Machine
	byShortName map[string][]namedMachine
	byNetwork   map[netip.Prefix][]*infra.Machine
	byUUID      map[string][]*infra.Machine
	// widths are the prefix lengths in byNetwork.
	widths  []int
	gaps    map[infra.Keys]error
	mayHide error
}

// namedMachine is a machine under one of its names.
type namedMachine struct {
	name    string
	machine *infra.Machine
}

func newMachineIndex(inventory infra.Inventory) *machineIndex {
	index := &machineIndex{
		byID:        byID(inventory.Machines),
		byShortName: map[string][]namedMachine{},
		byNetwork:   map[netip.Prefix][]*infra.Machine{},
		byUUID:      map[string][]*infra.Machine{},
		gaps:        inventory.Gaps,
		mayHide:     inventory.MayHide,
	}
	for i := range inventory.Machines {
		machine := &inventory.Machines[i]
		for _, name := range machineNames(machine) {
			short := infra.ShortName(name)
			index.byShortName[short] = append(index.byShortName[short], namedMachine{name, machine})
		}
		for _, network := range machine.Addresses {
			index.byNetwork[network] = append(index.byNetwork[network], machine)
			if !slices.Contains(index.widths, network.Bits()) {
				index.widths = append(index.widths, network.Bits())
			}
		}
		if key := infra.UUIDKey(machine.UUID); key != "" {
			index.byUUID[key] = append(index.byUUID[key], machine)
		}
	}
	return index
}

func byID(machines []infra.Machine) map[string]*infra.Machine {
	index := make(map[string]*infra.Machine, len(machines))
	for i := range machines {
		for _, id := range append([]string{machines[i].ID}, machines[i].Aliases...) {
			// A destroyed machine may be listed beside the one that now has its id.
			if index[id] == nil || machines[i].State != infra.StateTerminated {
				index[id] = &machines[i]
			}
		}
	}
	return index
}

// candidate is a machine, and the keys by which it matches a Node.
type candidate struct {
	machine *infra.Machine
	by      infra.Keys
}

func (c candidate) isSame(other candidate) bool { return c.machine == other.machine }

// matches returns the machines that match the Node by any of those keys.
func (x *machineIndex) matches(node *nodes.Node, keys infra.Keys) []candidate {
	var found []candidate
	if keys.Has(infra.ByUUID) {
		found = withMatches(found, infra.ByUUID, x.byUUID[infra.UUIDKey(node.SystemUUID)])
	}
	if keys.Has(infra.ByName) {
		found = withMatches(found, infra.ByName, x.withNames(namesOf(node)))
	}
	if keys.Has(infra.ByAddress) {
		found = withMatches(found, infra.ByAddress, x.withAddresses(addressesOf(node)))
	}
	return found
}

// withMatches adds machines that match by one key, and lists none twice.
func withMatches(found []candidate, key infra.Keys, machines []*infra.Machine) []candidate {
	for _, machine := range machines {
		i := slices.IndexFunc(found, func(c candidate) bool { return c.machine == machine })
		if i >= 0 {
			found[i].by |= key
		} else {
			found = append(found, candidate{machine, key})
		}
	}
	return found
}

func (x *machineIndex) withNames(names []string) []*infra.Machine {
	var machines []*infra.Machine
	for _, name := range names {
		for _, named := range x.byShortName[infra.ShortName(name)] {
			if infra.SameName(name, named.name) {
				machines = append(machines, named.machine)
			}
		}
	}
	return machines
}

func (x *machineIndex) withAddresses(addresses []netip.Addr) []*infra.Machine {
	var machines []*infra.Machine
	for _, address := range addresses {
		for _, width := range x.widths {
			if network, err := address.Prefix(width); err == nil {
				machines = append(machines, x.byNetwork[network]...)
			}
		}
	}
	return machines
}

// gap returns why a miss by those keys proves nothing, or nil.
func (x *machineIndex) gap(keys infra.Keys) error { return firstGap(x.gaps, keys) }

func firstGap(gaps map[infra.Keys]error, keys infra.Keys) error {
	for _, key := range []infra.Keys{infra.ByName, infra.ByAddress, infra.ByUUID} {
		if keys.Has(key) && gaps[key] != nil {
			return gaps[key]
		}
	}
	return nil
}
