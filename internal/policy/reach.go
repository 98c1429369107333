package policy

import (
	"slices"
	"strings"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Reach is which Nodes a policy governs.
type Reach struct {
	Nodes    int
	NotReady int
	// Identified counts the Nodes that have a remembered machine.
	Identified int
	// Uncovered are the Nodes that none of the policy's sources owns.
	Uncovered []*nodes.Node
	// Contested names the Nodes that another policy selects with the same priority.
	Contested []string
	// Rivals names those other policies.
	Rivals []string
}

// Reach counts the Nodes that a policy governs. covers says whether one of its sources owns a Node.
func (s Set) Reach(p *Policy, cluster []*nodes.Node, covers func(*nodes.Node) bool, recall *existence.Recall) Reach {
	var reach Reach
	for _, node := range cluster {
		own, tied := s.owns(p, node)
		if !own {
			continue
		}
		reach.Nodes++
		if !node.IsReady() {
			reach.NotReady++
		}
		if recall.Machine(node) != nil {
			reach.Identified++
		}
		if !covers(node) {
			reach.Uncovered = append(reach.Uncovered, node)
		}
		if len(tied) > 0 {
			reach.Contested = append(reach.Contested, node.Name)
		}
		for _, rival := range tied {
			if rival != p.Name && !slices.Contains(reach.Rivals, rival) {
				reach.Rivals = append(reach.Rivals, rival)
			}
		}
	}
	slices.SortFunc(reach.Uncovered, func(a, b *nodes.Node) int { return strings.Compare(a.Name, b.Name) })
	slices.Sort(reach.Contested)
	slices.Sort(reach.Rivals)
	return reach
}
