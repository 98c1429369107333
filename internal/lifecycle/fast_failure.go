package lifecycle

import (
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// MassFailureSpan is how close together failures must lie to count as one event.
const MassFailureSpan = 10 * time.Minute

// groups holds a population's failed Nodes in order of time, and for each the group that starts with it.
type groups struct {
	failed []*nodes.Node
	// The group of failed[i] ends before failed[ends[i]], and readyBefore[i] Nodes were Ready when it began.
	ends, readyBefore []int
}

func groupsOf(population []*nodes.Node) groups {
	var g groups
	for _, node := range population {
		if !node.IsReady() {
			g.failed = append(g.failed, node)
		}
	}
	if len(g.failed) < 2 {
		return groups{}
	}
	slices.SortFunc(g.failed, func(a, b *nodes.Node) int { return a.Since.Compare(b.Since) })
	created := make([]int64, len(population))
	for i, node := range population {
		created[i] = node.Created.Unix()
	}
	slices.Sort(created)

	end := 0
	var newest int64
	for i, first := range g.failed {
		for ; end < len(g.failed) && g.failed[end].Since.Sub(first.Since) <= MassFailureSpan; end++ {
			newest = max(newest, g.failed[end].Created.Unix())
		}
		// Replacements that came after the failure must not dilute it.
		cutoff := max(failedAt(first).Unix(), newest)
		existed := sort.Search(len(created), func(j int) bool { return created[j] > cutoff })
		// The i Nodes that failed earlier were not Ready before this group.
		g.readyBefore = append(g.readyBefore, existed-i)
		g.ends = append(g.ends, end)
	}
	return g
}

// failedAt is the time of a failure, to hold against the creation of Nodes. The control plane dates those, so its stamp counts if that is earlier.
func failedAt(node *nodes.Node) time.Time {
	if node.IsSilent() && !node.Transition.IsZero() {
		return earliest(node.Since, node.Transition)
	}
	return node.Since
}

func (g groups) members(isMass func(size, readyBefore int) bool) map[types.UID]bool {
	members := map[types.UID]bool{}
	// The groups overlap, so each goes on from where the last one ended.
	marked := 0
	for i, end := range g.ends {
		if isMass(end-i, g.readyBefore[i]) {
			for marked = max(marked, i); marked < end; marked++ {
				members[g.failed[marked].UID] = true
			}
		}
	}
	return members
}
