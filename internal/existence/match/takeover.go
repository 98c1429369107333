package match

import (
	"context"
	"errors"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/infra"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Takeovers implements existence.TakeoverFinder, with one List.
func (s *Source) Takeovers(ctx context.Context, query existence.Query) []existence.Takeover {
	takeovers := make([]existence.Takeover, len(query.Subjects))
	keys := (infra.ByName | infra.ByUUID) & s.traits.Keys
	if keys == 0 {
		return takeovers
	}
	s.view.turn.Lock()
	defer s.view.turn.Unlock()
	for _, subject := range query.Subjects {
		// An earlier list that has the machine is from before its end.
		if claim, _ := s.Claim(subject.Node); s.view.sighting(infra.ID{Key: claim.Key}, subject.ListedSince) != nil {
			s.view.listedAt = time.Time{}
		}
	}
	toList := keys
	if s.view.listsEveryID() {
		// The survey that follows can then use this list.
		toList = s.traits.Keys
	}
	inventory, err := s.view.list(ctx, query, toList)
	if _, none := errors.AsType[infra.CannotList](err); none {
		return takeovers
	} else if err != nil {
		return slices.Repeat([]existence.Takeover{{Err: err}}, len(query.Subjects))
	}
	m := &matching{source: s, Query: query, index: newMachineIndex(inventory)}
	gap, listed := m.index.gap(keys), map[string]bool{}
	for i := 0; gap != nil && i < len(inventory.Machines); i++ {
		id, _ := s.view.Parse(inventory.Machines[i].ID)
		listed[id.Scope], listed[""] = true, true
	}
	for i, subject := range query.Subjects {
		claim, _ := s.Claim(subject.Node)
		takeovers[i].Partial = gap != nil
		takeovers[i].Found = slices.ContainsFunc(m.index.matches(subject.Node, keys), func(found candidate) bool { return m.tookOver(subject, found) })
		if own := m.index.byID[claim.Key]; own != nil && claim.By == infra.ByID {
			finding := m.byID(subject, claim.Key, infra.Lookup{Machine: own})
			takeovers[i].Listed, takeovers[i].Superseded = finding.Exists(), finding.Evidence == v1alpha1.EvidencePresumed
		}
		// One zone that is down must not hold up the others.
		if !listed[claim.Scope] {
			takeovers[i].Err = gap
		}
	}
	return takeovers
}

func (m *matching) tookOver(subject existence.Subject, found candidate) bool {
	node, machine := subject.Node, found.machine
	claim, _ := m.source.Claim(node)
	heartbeat, known := node.LastHeartbeat()
	switch {
	case machine.State == infra.StateTerminated, machine.ID == claim.Key, slices.Contains(machine.Aliases, claim.Key), m.uuidDiffers(node, machine):
		return false
	case known && machine.Created.After(heartbeat):
		return false
	case found.by.Has(infra.ByUUID) && m.trustsUUID(node):
		return true
	case m.isRuledOut(subject, found):
		return false
	}
	// A name alone is weak. The machine must have no Node of its own, and have come
	// while the kubelet still reported, which is a Lease's term before the Node was marked.
	inTime := !known || machine.Created.Before(heartbeat.Add(-nodes.DefaultLeaseDuration))
	return found.by.Has(infra.ByName) && inTime && machine.Created.After(node.Created) && len(m.backedBy(machine)) == 0
}
