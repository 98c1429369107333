package match

import (
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// hasUniqueUUIDOf says whether the machine has the Node's UUID, which no other Node has.
// It is then the Node's even if the list lacks other machines, among which a name or an address could occur again.
func (r *round) hasUniqueUUIDOf(node *nodes.Node, machine *existence.Identity) bool {
	return machine.UUID == text.Digest(infra.UUIDKey(node.SystemUUID)) && r.trustsUUID(node)
}

// onlyGapKeeps says whether the remembered machine is surely the one that last ran the Node, and no
// machine in sight may be the Node's. A gap in the list, such as a host that sleeps, then keeps nothing.
func (r *round) onlyGapKeeps(subject existence.Subject, keys infra.Keys) bool {
	node := subject.Node
	known := subject.Known
	if r.index == nil || r.gap(node, keys) == nil {
		return false
	}
	if _, err := r.source.view.Parse(known.Machine); err != nil {
		// The id cannot be read, so the miss itself came from the list.
		return false
	}
	if !r.hasUniqueUUIDOf(node, known) {
		return false
	}
	if !known.Checked(node) {
		// The Node has booted since, perhaps on a restored copy that has the same UUID and is in the gap.
		return false
	}
	if slices.ContainsFunc(r.index.matches(node, infra.ByName), func(c candidate) bool { return c.machine.UUIDErr != nil }) {
		// A namesake whose UUID cannot be read may be such a copy.
		return false
	}
	return len(r.living(subject, keys)) == 0
}
