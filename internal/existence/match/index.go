package match

import (
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// machineIndex finds an inventory's machines by id, name, address and UUID.
type machineIndex struct {
	byID        map[string]*existence.Machine
	byShortName map[string][]namedMachine
	byNetwork   map[netip.Prefix][]*existence.Machine
	byUUID      map[string][]*existence.Machine
	// widths are the prefix lengths in byNetwork.
	widths  []int
	gaps    map[existence.Keys]error
	mayHide error
}

// namedMachine is a machine under one of its names.
type namedMachine struct {
	name    string
	machine *existence.Machine
}

func newMachineIndex(inventory existence.Inventory) *machineIndex {
	index := &machineIndex{
		byID:        byID(inventory.Machines),
		byShortName: map[string][]namedMachine{},
		byNetwork:   map[netip.Prefix][]*existence.Machine{},
		byUUID:      map[string][]*existence.Machine{},
		gaps:        inventory.Gaps,
		mayHide:     inventory.MayHide,
	}
	for i := range inventory.Machines {
		machine := &inventory.Machines[i]
		for _, name := range machineNames(machine) {
			short := existence.ShortName(name)
			index.byShortName[short] = append(index.byShortName[short], namedMachine{name, machine})
		}
		for _, network := range machine.Addresses {
			index.byNetwork[network] = append(index.byNetwork[network], machine)
			if !slices.Contains(index.widths, network.Bits()) {
				index.widths = append(index.widths, network.Bits())
			}
		}
		if key := uuidKey(machine.UUID); key != "" {
			index.byUUID[key] = append(index.byUUID[key], machine)
		}
	}
	return index
}

func byID(machines []existence.Machine) map[string]*existence.Machine {
	index := make(map[string]*existence.Machine, len(machines))
	for i := range machines {
		for _, id := range append([]string{machines[i].ID}, machines[i].Aliases...) {
			// A destroyed machine may be listed beside the one that now has its id.
			if index[id] == nil || machines[i].State != existence.StateTerminated {
				index[id] = &machines[i]
			}
		}
	}
	return index
}

// candidate is a machine, and the keys by which it matches a Node.
type candidate struct {
	machine *existence.Machine
	by      existence.Keys
}

func (c candidate) isSame(other candidate) bool { return c.machine == other.machine }

func (x *machineIndex) matches(node *nodes.Node, keys existence.Keys) []candidate {
	var found []candidate
	add := func(key existence.Keys, machines ...*existence.Machine) {
		for _, machine := range machines {
			if i := slices.IndexFunc(found, func(m candidate) bool { return m.machine == machine }); i >= 0 {
				found[i].by |= key
			} else {
				found = append(found, candidate{machine, key})
			}
		}
	}
	if keys.Has(existence.ByUUID) {
		add(existence.ByUUID, x.byUUID[uuidKey(node.SystemUUID)]...)
	}
	if keys.Has(existence.ByName) {
		for _, name := range namesOf(node) {
			for _, named := range x.byShortName[existence.ShortName(name)] {
				if existence.SameName(name, named.name) {
					add(existence.ByName, named.machine)
				}
			}
		}
	}
	if keys.Has(existence.ByAddress) {
		for _, address := range addressesOf(node) {
			for _, width := range x.widths {
				if network, err := address.Prefix(width); err == nil {
					add(existence.ByAddress, x.byNetwork[network]...)
				}
			}
		}
	}
	return found
}

// gap returns why a miss by those keys proves nothing, or nil.
func (x *machineIndex) gap(keys existence.Keys) error {
	for _, key := range []existence.Keys{existence.ByName, existence.ByAddress, existence.ByUUID} {
		if keys.Has(key) && x.gaps[key] != nil {
			return x.gaps[key]
		}
	}
	return nil
}
