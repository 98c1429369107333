package existence

import (
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// machineIndex finds an inventory's machines by name, address and UUID.
type machineIndex struct {
	byName    map[string][]*Machine
	byNetwork map[netip.Prefix][]*Machine
	byUUID    map[string][]*Machine
	// widths are the prefix lengths in byNetwork.
	widths []int
	gaps   map[Keys]error
}

func newMachineIndex(inventory Inventory) *machineIndex {
	index := &machineIndex{
		byName:    map[string][]*Machine{},
		byNetwork: map[netip.Prefix][]*Machine{},
		byUUID:    map[string][]*Machine{},
		gaps:      inventory.Gaps,
	}
	for i := range inventory.Machines {
		machine := &inventory.Machines[i]
		for _, name := range append([]string{machine.InstanceID}, machine.Names...) {
			for _, form := range nameForms(name) {
				index.byName[form] = append(index.byName[form], machine)
			}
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

// match is a machine, and the keys by which it matches a Node.
type match struct {
	machine *Machine
	by      Keys
}

func (x *machineIndex) matches(node *nodes.Node, keys Keys) []match {
	var found []match
	add := func(key Keys, machines []*Machine) {
		for _, machine := range machines {
			if i := slices.IndexFunc(found, func(m match) bool { return m.machine == machine }); i >= 0 {
				found[i].by |= key
			} else {
				found = append(found, match{machine, key})
			}
		}
	}
	if keys.Has(ByUUID) {
		add(ByUUID, x.byUUID[uuidKey(node.SystemUUID)])
	}
	if keys.Has(ByName) {
		for _, name := range namesOf(node) {
			add(ByName, x.byName[name])
		}
	}
	if keys.Has(ByAddress) {
		for _, address := range addressesOf(node) {
			for _, width := range x.widths {
				if network, err := address.Prefix(width); err == nil {
					add(ByAddress, x.byNetwork[network])
				}
			}
		}
	}
	return found
}

// gap returns why a miss by those keys proves nothing, or nil.
func (x *machineIndex) gap(keys Keys) error {
	for _, key := range []Keys{ByName, ByAddress, ByUUID} {
		if keys.Has(key) && x.gaps[key] != nil {
			return x.gaps[key]
		}
	}
	return nil
}
