package existence

import (
	"cmp"
	"slices"
	"sync"

	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Identity is the machine that a source found for a Node while that was Ready. It is stored as JSON.
type Identity struct {
	// Kind and Source name the source, the latter by a digest of its settings.
	Kind   string `json:"kind"`
	Source string `json:"source"`
	// Machine is the machine's providerID. It is empty if the source only says that it has seen the Node.
	Machine string `json:"machine,omitempty"`
	// UUID, a digest, and Created, a Unix time, tell the machine from a later one with its id.
	UUID    string `json:"uuid,omitempty"`
	Created int64  `json:"created,omitempty"`
	// Handle is the provider's own note on the machine.
	Handle string `json:"handle,omitempty"`
	// At is the Unix time at which it was remembered.
	At int64 `json:"at"`
	// Node is a digest of the Node's providerID and systemUUID, and Boot one of its bootID.
	// Node is empty once the machine is forgotten. It then only tells that the Node has had one.
	Node string `json:"node,omitempty"`
	Boot string `json:"boot"`
	// FoundWith is the version of the settings and credentials that last found the machine.
	FoundWith string `json:"foundWith"`
	// Witness says when a miss needs no other witness than the machine's having been found.
	Witness OwnWitness `json:"witness,omitempty"`
	// ControlPlane is true if the source knows the machine as one.
	ControlPlane bool `json:"controlPlane,omitempty"`
	// PowerOnly is true if Machine is only where the machine's power is read, as at a BMC. An inventory may know it by an id too.
	PowerOnly bool `json:"powerOnly,omitempty"`
}

// OwnWitness is a condition under which a provider's "not found" is about the machine, and not about who asks.
// With none, it can also mean that we may no longer see the machine.
type OwnWitness string

// The conditions.
const (
	// InAnyCase is for an id that names the account.
	InAnyCase      OwnWitness = "always"
	SameCredential OwnWitness = "credential"
)

// MachineKey is the same for two Identities of one machine.
type MachineKey struct {
	id, uuid  string
	created   int64
	powerOnly bool
}

// Key returns the key of the machine.
func (i *Identity) Key() MachineKey { return MachineKey{i.Machine, i.UUID, i.Created, i.PowerOnly} }

// For returns the Identity, tied to the Node as that is now.
func (i Identity) For(node *nodes.Node) Identity {
	i.Node = nodeDigest(node)
	i.Boot = text.Digest(node.BootID)
	return i
}

// Checked says whether the machine has been found since the Node last booted.
func (i *Identity) Checked(node *nodes.Node) bool { return i.Boot == text.Digest(node.BootID) }

func nodeDigest(node *nodes.Node) string { return text.Digest(node.ProviderID, node.SystemUUID) }

// Recall reads the remembered machines that count in a cluster as it is now. A nil Recall knows none. It is safe for concurrent use.
type Recall struct {
	memory      *Memory
	nodesByUUID func() map[string]int
	holders     func() map[MachineKey][]*nodes.Node
}

// Recall returns a Recall for one round of work.
func (m *Memory) Recall(cluster []*nodes.Node) *Recall {
	r := &Recall{memory: m}
	r.nodesByUUID = sync.OnceValue(func() map[string]int {
		counts := make(map[string]int, len(cluster))
		for _, node := range cluster {
			counts[infra.UUIDKey(node.SystemUUID)]++
		}
		return counts
	})
	r.holders = sync.OnceValue(func() map[MachineKey][]*nodes.Node {
		holders := make(map[MachineKey][]*nodes.Node, len(cluster))
		for _, node := range cluster {
			inventory, power := r.machines(node)
			for _, identity := range []*Identity{inventory, power} {
				if identity != nil {
					holders[identity.Key()] = append(holders[identity.Key()], node)
				}
			}
		}
		return holders
	})
	return r
}

// All returns what each kind of source has found, as far as that still counts.
func (r *Recall) All(node *nodes.Node) []Identity {
	if r == nil {
		return nil
	}
	return slices.DeleteFunc(r.memory.Identities(node.UID), func(identity Identity) bool { return !r.isValid(identity, node) })
}

func (r *Recall) isValid(identity Identity, node *nodes.Node) bool {
	if identity.Node != nodeDigest(node) {
		return false
	}
	if identity.Checked(node) {
		return true
	}
	// The Node has rebooted, perhaps on another machine. Only a unique firmware UUID rules that out.
	return node.HasFirmwareUUID() && r.nodesByUUID()[infra.UUIDKey(node.SystemUUID)] <= 1
}

// Machine returns the Node's machine, as an inventory knows it, or else as a BMC does. It is nil if neither has one.
func (r *Recall) Machine(node *nodes.Node) *Identity {
	return cmp.Or(r.machines(node))
}

// Counterpart returns the Node's machine as sources of the same role as that Identity's know it, or nil.
func (r *Recall) Counterpart(node *nodes.Node, of *Identity) *Identity {
	inventory, power := r.machines(node)
	if of.PowerOnly {
		return power
	}
	return inventory
}

// machines returns what each role has found. If two kinds of inventory have each found a machine, neither counts.
func (r *Recall) machines(node *nodes.Node) (inventory, power *Identity) {
	all := r.All(node)
	inventories := 0
	for i := range all {
		if all[i].PowerOnly {
			power = &all[i]
		} else if all[i].Machine != "" {
			inventory = &all[i]
			inventories++
		}
	}
	if inventories > 1 {
		return nil, power
	}
	return inventory, power
}

// Holders returns the Nodes whose machine that is.
func (r *Recall) Holders(machine MachineKey) []*nodes.Node {
	if r == nil {
		return nil
	}
	return r.holders()[machine]
}

// Had says whether that machine was the Node's last one, forgotten or not.
func (r *Recall) Had(node *nodes.Node, machine MachineKey) bool {
	if r == nil {
		return false
	}
	return slices.ContainsFunc(r.memory.Identities(node.UID), func(i Identity) bool { return i.Key() == machine })
}

// HadAnother says whether the Node's last machine, forgotten or not, was another than that one.
func (r *Recall) HadAnother(node *nodes.Node, machine MachineKey) bool {
	if r == nil || r.Had(node, machine) {
		return false
	}
	return slices.ContainsFunc(r.memory.Identities(node.UID), func(i Identity) bool {
		return i.Machine != "" && i.PowerOnly == machine.powerOnly
	})
}
