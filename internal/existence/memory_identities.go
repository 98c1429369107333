package existence

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Identities returns a copy of all that is stored for a Node. Recall says which of it counts.
func (m *Memory) Identities(uid types.UID) []Identity {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.identities[uid])
}

// Remember replaces what one kind of source has found for a Node.
func (m *Memory) Remember(uid types.UID, identity Identity) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.identities[uid], identity) {
		return
	}
	if m.identities == nil {
		m.identities = map[types.UID][]Identity{}
	}
	// A slice is never changed in place, so that a copy of the map can share it.
	others := slices.DeleteFunc(slices.Clone(m.identities[uid]), func(i Identity) bool { return i.Kind == identity.Kind })
	m.identities[uid] = append(others, identity)
	m.version++
}

// ForgetMachines makes those of a Node's machines stop counting that pass the test, or all of them if that is nil.
func (m *Memory) ForgetMachines(uid types.UID, test func(Identity) bool) {
	for _, identity := range m.Identities(uid) {
		if identity.Node != "" && (test == nil || test(identity)) {
			identity.Node = ""
			m.Remember(uid, identity)
		}
	}
}

// AllIdentities returns what is stored for each Node. The slices must not be changed.
func (m *Memory) AllIdentities() map[types.UID][]Identity {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.identities)
}
