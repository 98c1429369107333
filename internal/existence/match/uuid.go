package match

import (
	"encoding/hex"
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// uuidKey is the same for a UUID in either letter case and byte order. It is
// empty for what firmware reports when it has no UUID.
func uuidKey(uuid string) string {
	// Every claim comes here, so the work stays on the stack.
	digits := make([]byte, 0, 32)
	for _, c := range []byte(strings.Trim(uuid, "{} ")) {
		if c != '-' {
			digits = append(digits, c)
		}
	}
	var plain [16]byte
	if len(digits) != 2*len(plain) {
		return ""
	}
	if _, err := hex.Decode(plain[:], digits); err != nil {
		return ""
	}
	if slices.Min(plain[:]) == slices.Max(plain[:]) {
		return ""
	}
	swapped := plain
	slices.Reverse(swapped[0:4])
	slices.Reverse(swapped[4:6])
	slices.Reverse(swapped[6:8])
	if slices.Compare(swapped[:], plain[:]) < 0 {
		plain = swapped
	}
	return string(plain[:])
}

// doubtAboutUUID says why the Node's systemUUID need not be its machine's alone, or is empty.
func (r *round) doubtAboutUUID(node *nodes.Node) string {
	if !node.HasFirmwareUUID() {
		return "the Node's systemUUID is not from the firmware"
	}
	if r.nodesByUUID == nil {
		r.nodesByUUID = make(map[string]int, len(r.Cluster))
		for _, other := range r.Cluster {
			r.nodesByUUID[uuidKey(other.SystemUUID)]++
		}
	}
	if r.nodesByUUID[uuidKey(node.SystemUUID)] > 1 {
		return "another Node has the same systemUUID"
	}
	return ""
}

func (r *round) trustsUUID(node *nodes.Node) bool { return r.doubtAboutUUID(node) == "" }

func (r *round) hasAnotherUUID(node *nodes.Node, machine *infra.Machine) bool {
	ours := uuidKey(node.SystemUUID)
	theirs := uuidKey(machine.UUID)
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
	return uuidKey(machine.UUID) != uuidKey(subject.Node.SystemUUID)
}
