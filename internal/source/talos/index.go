package talos

import (
	"net/netip"
	"time"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	talosapi "nodecleanup.dev/node-cleanup/internal/talos/api"
)

// owners finds the Ready Node that a member plainly belongs to.
type owners struct {
	byName, byMachineID map[string]*nodes.Node
}

func newOwners(cluster []*nodes.Node) owners {
	o := owners{byName: map[string]*nodes.Node{}, byMachineID: map[string]*nodes.Node{}}
	for _, node := range cluster {
		if !node.IsReady() {
			continue
		}
		o.byName[node.Name] = node
		if node.MachineID == "" {
			continue
		}
		other := o.byMachineID[node.MachineID]
		if other == nil || node.Created.After(other.Created) {
			o.byMachineID[node.MachineID] = node
		}
	}
	return o
}

// of returns when the member's Ready Node registered, or the zero time. It is
// disputed if only the name says so, and that Node reports another machineID.
func (o owners) of(m member) (registered time.Time, disputed bool) {
	if owner := o.byMachineID[m.machineID]; owner != nil {
		return owner.Created, false
	}
	if owner := o.byName[m.name]; owner != nil {
		return owner.Created, owner.MachineID != ""
	}
	return time.Time{}, false
}

// key is one way to know a member. Exactly one field is set.
type key struct {
	machineID, name string
	// bareName is the name of a member whose domain is not known, which a Node's name may have added.
	bareName string
	address  netip.Addr
}

// index holds, for each key, the earliest time at which a Ready Node took over
// a member with that key. That is the zero time if some member has no such Node.
type index map[key]time.Time

func newIndex(members []member, owners owners) index {
	x := make(index, 4*len(members))
	for _, m := range members {
		taken, disputed := owners.of(m)
		for _, name := range []string{m.name, m.hostname, infra.ShortName(m.hostname)} {
			x.add(key{name: name}, taken)
		}
		x.add(key{bareName: bareName(m.hostname, m.name)}, taken)
		x.add(key{bareName: bareName(m.name, m.hostname)}, taken)
		// A VIP or a DHCP lease passes to machines of any age. That of another Node has it as its own.
		if owners.byMachineID[m.machineID] == nil {
			for _, address := range m.addresses {
				x.add(key{address: address.Unmap()}, taken)
			}
		}
		if disputed {
			// A namesake does not take a machine from the Node that has its machineID.
			taken = time.Time{}
		}
		x.add(key{machineID: m.machineID}, taken)
	}
	return x
}

// bareName returns one of a member's two names if neither gives it a domain, and otherwise "".
func bareName(name, other string) string {
	if name != infra.ShortName(name) || infra.IsShortFormOf(name, other) {
		return ""
	}
	return name
}

func (x index) add(k key, taken time.Time) {
	if k == (key{}) {
		return
	}
	if earliest, known := x[k]; !known || taken.Before(earliest) {
		x[k] = taken
	}
}

// successorOf returns the Ready Node under which a silent Node's machine has registered again, as after a rename, or nil.
// It may have done so before the control plane marked the old Node.
func (o owners) successorOf(node *nodes.Node) *nodes.Node {
	marked, silent := node.LastHeartbeat()
	other := o.byMachineID[node.MachineID]
	if !silent || other == nil {
		return nil
	}
	// Clones of one disk share a machine id, but not a UUID.
	if !infra.SameUUID(other.SystemUUID, node.SystemUUID) {
		return nil
	}
	if !other.Created.After(node.Created) || other.Created.Before(marked.Add(-nodes.MarkedWithin)) {
		return nil
	}
	return other
}

// hasMachineOf says whether a member has the Node's machineID.
func (x index) hasMachineOf(node *nodes.Node) bool {
	_, known := x[key{machineID: node.MachineID}]
	return known
}

// holds says whether any member may be the Node's machine.
func (x index) holds(node *nodes.Node) bool {
	heartbeat, silent := node.LastHeartbeat()
	has := func(k key) bool {
		taken, known := x[k]
		return known && (!silent || !taken.After(heartbeat))
	}
	for _, name := range talosapi.Names(node) {
		if has(key{name: name}) || has(key{bareName: infra.ShortName(name)}) {
			return true
		}
	}
	for _, address := range talosapi.Addresses(node) {
		if has(key{address: address}) {
			return true
		}
	}
	return has(key{machineID: node.MachineID})
}
