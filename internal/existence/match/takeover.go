package match

import (
	"context"
	"errors"
	"slices"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Takeovers implements existence.TakeoverFinder, with one List.
func (s *Source) Takeovers(ctx context.Context, cluster, suspects []*nodes.Node) []existence.Takeover {
	takeovers := make([]existence.Takeover, len(suspects))
	keys := (existence.ByName | existence.ByUUID) & s.traits.Keys
	if keys == 0 {
		return takeovers
	}
	inventory, err := s.provider.List(ctx, keys)
	if _, none := errors.AsType[existence.CannotList](err); none {
		return takeovers
	} else if err != nil {
		return slices.Repeat([]existence.Takeover{{Err: err}}, len(suspects))
	}
	m := &matching{source: s, cluster: cluster, index: newMachineIndex(inventory)}
	gap, listed := m.index.gap(keys), map[string]bool{}
	for i := 0; gap != nil && i < len(inventory.Machines); i++ {
		id, _ := s.provider.Parse(inventory.Machines[i].ID)
		listed[id.Scope], listed[""] = true, true
	}
	for i, node := range suspects {
		takeovers[i].Partial = gap != nil
		takeovers[i].Found = slices.ContainsFunc(m.index.matches(node, keys), func(found candidate) bool { return m.tookOver(node, found) })
		// One zone that is down must not hold up the others.
		if claim, _ := s.Claim(node); !listed[claim.Scope] {
			takeovers[i].Err = gap
		}
	}
	return takeovers
}

func (m *matching) tookOver(node *nodes.Node, found candidate) bool {
	machine := found.machine
	claim, _ := m.source.Claim(node)
	heartbeat, known := node.LastHeartbeat()
	switch {
	case machine.State == existence.StateTerminated, machine.ID == claim.Key, slices.Contains(machine.Aliases, claim.Key), m.uuidDiffers(node, machine):
		return false
	case known && machine.Created.After(heartbeat):
		return false
	case found.by.Has(existence.ByUUID) && !m.sharesUUID(node):
		return true
	}
	// A name alone is weak. The machine must have no Node of its own, and have come
	// while the kubelet still reported, which is a Lease's term before the Node was marked.
	inTime := !known || machine.Created.Before(heartbeat.Add(-nodes.DefaultLeaseDuration))
	return found.by.Has(existence.ByName) && inTime && machine.Created.After(node.Created) && len(m.backedBy(machine)) == 0
}
