package match

import (
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// doubtAboutUUID says why the Node's systemUUID need not be its machine's alone, or is empty.
func (r *round) doubtAboutUUID(node *nodes.Node) string {
	if !node.HasFirmwareUUID() {
		return "the Node's systemUUID is not from the firmware"
	}
	if r.nodesByUUID == nil {
		r.nodesByUUID = make(map[string]int, len(r.Cluster))
		for _, other := range r.Cluster {
			r.nodesByUUID[infra.UUIDKey(other.SystemUUID)]++
		}
	}
	if r.nodesByUUID[infra.UUIDKey(node.SystemUUID)] > 1 {
		return "another Node has the same systemUUID"
	}
	return ""
}

func (r *round) trustsUUID(node *nodes.Node) bool { return r.doubtAboutUUID(node) == "" }

func (r *round) hasAnotherUUID(node *nodes.Node, machine *infra.Machine) bool {
	ours := infra.UUIDKey(node.SystemUUID)
	theirs := infra.UUIDKey(machine.UUID)
	if ours == "" || theirs == "" {
		return false
	}
	return ours != theirs && r.trustsUUID(node)
}

// uuidDiffers says whether the UUID shows that an id, which this provider reuses, has passed to another machine.
func (r *round) uuidDiffers(node *nodes.Node, machine *infra.Machine) bool {
	return r.source.traits.ReusesIDs && r.hasAnotherUUID(node, machine)
}

// uuidChanged says whether a machine that has the remembered id has neither the remembered UUID nor the Node's.
func (r *round) uuidChanged(subject existence.Subject, machine *infra.Machine) bool {
	known := subject.Known
	if !r.source.traits.ReusesIDs || known == nil || known.UUID == "" {
		return false
	}
	current := identityOf(machine).UUID
	if current == "" || current == known.UUID {
		return false
	}
	return infra.UUIDKey(machine.UUID) != infra.UUIDKey(subject.Node.SystemUUID)
}
