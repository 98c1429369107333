package outlook

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// maxShared is how many labels a Group names.
const maxShared = 2

// Group is Nodes that are down, summed up.
type Group struct {
	// Policy is empty if the Nodes have none, or not all the same.
	Policy      string `json:"policy,omitempty"`
	MassFailure bool   `json:"massFailure,omitempty"`
	// Since is when the first of the Nodes failed.
	Since time.Time `json:"since"`
	// Shared holds labels, as key=value, that all of the Nodes have and that set them apart from Ready ones.
	Shared   []string                  `json:"shared,omitempty"`
	Machines map[lifecycle.Machine]int `json:"machines"`
	Next     []Step                    `json:"next"`
	Nodes    []Node                    `json:"nodes"`
}

// Groups returns the Nodes that are down, in the groups in which they failed. Mass failures come first, and then the latest failures.
func (c Cluster) Groups() []Group {
	var together [][]Node
	// open holds, for each policy, the index of its mass failure and that of its latest other group.
	type kind struct {
		policy      string
		massFailure bool
	}
	open := map[kind]int{}
	for _, node := range c.Down() {
		key := kind{node.Policy, node.MassFailure}
		i, found := open[key]
		if !found || !joins(node, together[i]) {
			i = len(together)
			open[key] = i
			together = append(together, nil)
		}
		together[i] = append(together[i], node)
	}

	labels := c.labelsOfReady()
	groups := make([]Group, len(together))
	for i, members := range together {
		groups[i] = SumUp(members)
		groups[i].Shared = labels.setApart(members)
	}
	slices.SortStableFunc(groups, compareUrgency)
	return groups
}

func joins(node Node, group []Node) bool {
	return node.MassFailure || node.Since.Sub(group[0].Since) <= lifecycle.MassFailureSpan
}

func compareUrgency(a, b Group) int {
	switch {
	case a.MassFailure && b.MassFailure:
		return cmp.Compare(len(b.Nodes), len(a.Nodes))
	case a.MassFailure:
		return -1
	case b.MassFailure:
		return 1
	}
	return b.Since.Compare(a.Since)
}

// MassFailure returns those of a policy's Nodes that are in a mass failure, or nil.
func (c Cluster) MassFailure(policyName string) *Group {
	members := slices.DeleteFunc(c.Down(), func(node Node) bool { return node.Policy != policyName || !node.MassFailure })
	if len(members) == 0 {
		return nil
	}
	group := SumUp(members)
	group.Shared = c.labelsOfReady().setApart(members)
	return &group
}

// SumUp returns the Group of those Nodes, of which there must be at least one.
func SumUp(members []Node) Group {
	first := members[0]
	group := Group{
		Policy:      first.Policy,
		MassFailure: first.MassFailure,
		Since:       first.Since,
		Machines:    map[lifecycle.Machine]int{},
		Next:        stepsOf(members),
		Nodes:       members,
	}
	for _, node := range members {
		group.Machines[node.Machine]++
		group.MassFailure = group.MassFailure && node.MassFailure
		if node.Policy != first.Policy {
			group.Policy = ""
		}
		if node.Since.Before(group.Since) {
			group.Since = node.Since
		}
	}
	return group
}

// DescribeMachines counts the machines by what is known of them, as in "7 not found, 3 off".
func (g Group) DescribeMachines() string {
	var counts []string
	for _, machine := range lifecycle.AllMachines() {
		if count := g.Machines[machine]; count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, machine))
		}
	}
	return strings.Join(counts, ", ")
}

// Sentences tells of a mass failure among that many Nodes: the fact first, and then what happens next.
func (g Group) Sentences(poolSize int) []string {
	shared := ""
	if len(g.Shared) > 0 {
		shared = ", all with " + g.Shared[0]
	}
	const fact = "%d of %s have failed together since %s%s. Their machines: %s."
	sentences := []string{fmt.Sprintf(fact, len(g.Nodes), text.Count(poolSize, "Node"), text.Time(g.Since), shared, g.DescribeMachines())}
	for _, step := range g.Next {
		sentences = append(sentences, step.Describe(text.Time)+".")
	}
	return sentences
}

// Describe joins the Sentences. It is empty for a nil Group.
func (g *Group) Describe(poolSize int) string {
	if g == nil {
		return ""
	}
	return strings.Join(g.Sentences(poolSize), " ")
}

// EarliestDeletion is the soonest that one of the Nodes is deleted, or zero.
func (g Group) EarliestDeletion() time.Time {
	// The steps are in the order of their times.
	i := slices.IndexFunc(g.Next, func(step Step) bool { return step.Fate == lifecycle.Deleted })
	if i < 0 {
		return time.Time{}
	}
	return g.Next[i].First
}

// labelCensus counts the Ready Nodes that have each label.
type labelCensus struct {
	ready  int
	counts map[label]int
}

type label struct{ key, value string }

func (c Cluster) labelsOfReady() labelCensus {
	census := labelCensus{counts: map[label]int{}}
	for _, node := range c.Nodes {
		if !node.IsReady() {
			continue
		}
		census.ready++
		for key, value := range node.Labels.All() {
			census.counts[label{key, value}]++
		}
	}
	return census
}

// setApart returns the labels that all of the Nodes have, and the fewest Ready ones.
func (c labelCensus) setApart(members []Node) []string {
	if len(members) < 2 {
		return nil
	}
	var shared []label
	for key, value := range members[0].Summary.Labels.All() {
		lacksIt := func(node Node) bool {
			other, has := node.Summary.Labels.Lookup(key)
			return !has || other != value
		}
		// Each deprecated beta label repeats a current one.
		isDeprecated := strings.Contains(key, "beta.kubernetes.io/")
		if c.counts[label{key, value}] < c.ready && !isDeprecated && !slices.ContainsFunc(members, lacksIt) {
			shared = append(shared, label{key, value})
		}
	}
	slices.SortStableFunc(shared, func(a, b label) int { return cmp.Compare(c.rank(a), c.rank(b)) })

	var named []string
	for _, each := range shared[:min(len(shared), maxShared)] {
		named = append(named, each.key+"="+each.value)
	}
	return named
}

// rank puts the zone first, since that is what a person looks for.
func (c labelCensus) rank(l label) int {
	if l.key == corev1.LabelTopologyZone {
		return -1
	}
	return c.counts[l]
}
