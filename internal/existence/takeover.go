package existence

import (
	"context"
	"slices"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ruleOutTakeovers keeps a Gone by id from counting if another machine took the Node over while
// nobody watched, as the id then names the machine before. It costs one list for each outage.
func (p *Panel) ruleOutTakeovers(ctx context.Context, roster Roster, questions []Question, testimonies [][]testimony) {
	var unchecked []int
	var suspects []*nodes.Node
	for q, question := range questions {
		goneByID := slices.ContainsFunc(testimonies, func(t []testimony) bool { return t[q].Verdict == v1alpha1.VerdictGone && t[q].claim.By == ByID })
		found := slices.ContainsFunc(testimonies, func(t []testimony) bool { return t[q].Exists() })
		if since, checked := p.notTakenOver[question.Node.UID]; goneByID && !found && !question.Deleted && (!checked || !since.Equal(question.Node.Since)) {
			unchecked, suspects = append(unchecked, q), append(suspects, question.Node)
		}
	}
	if len(suspects) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	complete := true
	for _, member := range p.members {
		if cloud, ok := member.Source.(*Cloud); ok {
			taken, whole := cloud.takenOver(ctx, roster.Cluster, suspects)
			for _, node := range taken {
				p.NoteReplaced(node)
			}
			complete = complete && whole
		}
	}
	for i, node := range suspects {
		for m := range p.members {
			t := &testimonies[m][unchecked[i]]
			t.Finding = p.unlessRefuted(node, t.claim, t.Finding)
		}
		// A list that fails holds nothing up, since a credential may lack the right to it. It is tried again.
		if complete {
			p.notTakenOver[node.UID] = node.Since
		}
	}
}

// takenOver returns those of the suspects that last ran on another machine than their id names, and whether the list was whole.
func (c *Cloud) takenOver(ctx context.Context, cluster, suspects []*nodes.Node) (taken []*nodes.Node, whole bool) {
	keys := (ByName | ByUUID) & c.traits.Keys
	if keys == 0 {
		return nil, true
	}
	inventory, err := c.provider.List(ctx, keys)
	if err != nil {
		return nil, false
	}
	m := &matching{cloud: c, cluster: cluster, index: newMachineIndex(inventory)}
	for _, node := range suspects {
		if slices.ContainsFunc(m.index.matches(node, keys), func(found match) bool { return m.tookOver(node, found) }) {
			taken = append(taken, node)
		}
	}
	return taken, m.index.gap(keys) == nil
}

func (m *matching) tookOver(node *nodes.Node, found match) bool {
	machine := found.machine
	claim, _ := m.cloud.Claim(node)
	heartbeat, known := node.LastHeartbeat()
	switch {
	case machine.State == StateTerminated, machine.ID == claim.Key, slices.Contains(machine.Aliases, claim.Key), m.uuidDiffers(node, machine):
		return false
	case known && machine.Created.After(heartbeat):
		return false
	case found.by.Has(ByUUID) && !m.sharesUUID(node):
		return true
	}
	// A name alone is weak. The machine must have no Node of its own, and have come
	// while the kubelet still reported, which is a Lease's term before the Node was marked.
	inTime := !known || machine.Created.Before(heartbeat.Add(-nodes.DefaultLeaseDuration))
	return found.by.Has(ByName) && inTime && machine.Created.After(node.Created) && len(m.backedBy(machine)) == 0
}
