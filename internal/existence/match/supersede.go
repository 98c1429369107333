package match

import (
	"fmt"
	"net/netip"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// unlessSuperseded turns Running into Gone if the machine now backs another, Ready Node: one
// that we remember it for, or one that came after this one.
func (m *matching) unlessSuperseded(subject existence.Subject, found candidate, running existence.Finding) existence.Finding {
	node, machine, key := subject.Node, found.machine, identityOf(found.machine).Key()
	heartbeat, silent := node.LastHeartbeat()
	if !silent || found.by == infra.ByAddress {
		return running
	}
	remembered := subject.Known != nil && subject.Known.Key() == key
	if remembered {
		holders := m.Recall.Holders(key)
		if i := slices.IndexFunc(holders, (*nodes.Node).IsReady); i >= 0 {
			return superseded(machine, holders[i], v1alpha1.EvidencePresumed)
		}
	}
	for _, other := range m.backedBy(machine) {
		// A Node that has had another machine may only claim this one.
		if _, another := m.Recall.Had(other, key); other.UID == node.UID || !other.Created.After(heartbeat) || remembered && another {
			continue
		}
		running.OtherNode = other.Name
		if !other.IsReady() || !m.couldBe(other, machine) {
			continue
		}
		if machine.Created.After(heartbeat) {
			return superseded(machine, other, v1alpha1.EvidenceAbsent)
		}
		return superseded(machine, other, v1alpha1.EvidencePresumed)
	}
	return running
}

func superseded(machine *infra.Machine, by *nodes.Node, evidence v1alpha1.Evidence) existence.Finding {
	gone := existence.Gone(evidence, fmt.Sprintf("machine %s now backs the Node %s", machine.ID, by.Name))
	gone.Reason, gone.OtherNode = v1alpha1.ReasonSuperseded, by.Name
	return gone
}

// backedBy returns the Nodes that point to this machine and to no other.
func (m *matching) backedBy(machine *infra.Machine) []*nodes.Node {
	if m.backers == nil {
		m.backers = map[string][]*nodes.Node{}
		for _, node := range m.Cluster {
			if id := m.soleMachineOf(node); id != "" {
				m.backers[id] = append(m.backers[id], node)
			}
		}
	}
	backed := m.backers[machine.ID]
	for _, alias := range machine.Aliases {
		backed = slices.Concat(backed, m.backers[alias])
	}
	return backed
}

func (m *matching) soleMachineOf(node *nodes.Node) string {
	claim, mine := m.source.Claim(node)
	if claim.By == infra.ByID {
		return claim.Key
	}
	if !mine || m.index == nil || m.index.gap(claim.By) != nil {
		return ""
	}
	found := slices.DeleteFunc(m.index.matches(node, claim.By), func(f candidate) bool { return f.machine.State == infra.StateTerminated })
	found = m.withoutDisproved(node, found, found)
	if len(found) != 1 || found[0].by == infra.ByAddress {
		return ""
	}
	return found[0].machine.ID
}

// couldBe guards against a successor whose id or name points to a machine that plainly is not its own.
func (m *matching) couldBe(node *nodes.Node, machine *infra.Machine) bool {
	if m.uuidDiffers(node, machine) {
		return false
	}
	sameFamily, shared := false, false
	for _, address := range node.Addresses {
		// A tunnel's address is the Node's alone, so only an id can outweigh a mismatch.
		sameFamily = sameFamily || slices.ContainsFunc(machine.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() == address.Is4() })
		shared = shared || slices.ContainsFunc(machine.Addresses, func(p netip.Prefix) bool { return p.Contains(address) })
	}
	return shared || !sameFamily || !existence.HasNoNativeID(node)
}
