package lifecycle

import (
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// massFailureSpan is how close together failures must lie to count as one event.
const massFailureSpan = 10 * time.Minute

// ClusterState is what the cluster as a whole says about each of its Nodes. It is immutable. The zero value knows nothing.
type ClusterState struct {
	readyControlPlanes int
	// failures holds when each Node's mass failure ended, or the zero time while it lasts.
	failures map[types.UID]time.Time
}

// Next counts the Nodes again. It also returns the NotReady Nodes for which something has changed.
func (c *ClusterState) Next(now time.Time, cluster []*nodes.Node, policies policy.Set) (*ClusterState, []*nodes.Node) {
	next := &ClusterState{failures: map[types.UID]time.Time{}}
	var everyone, workers []*nodes.Node
	byPolicy := map[*policy.Policy][]*nodes.Node{}
	for _, node := range cluster {
		if node.ControlPlane && node.IsReady() && !node.Terminating {
			next.readyControlPlanes++
		}
		if node.ScalingDown || node.Health == nodes.NeverReported {
			continue
		}
		everyone = append(everyone, node)
		if !node.ControlPlane {
			workers = append(workers, node)
		}
		if p, _ := policies.Governing(node); p != nil {
			byPolicy[p] = append(byPolicy[p], node)
		}
	}

	clusterGroups := groupsOf(everyone)
	allWorkers := groupsOf(workers).members(func(size, before int) bool { return size >= 2 && size >= before })
	for p, own := range byPolicy {
		percent := int(*p.Spec.Limits.MassFailurePercent)
		tooMany := func(size, before int) bool { return size >= 3 && size*100 > percent*before }
		inCluster, inPolicy := clusterGroups.members(tooMany), groupsOf(own).members(tooMany)
		for _, node := range own {
			if allWorkers[node.UID] || inCluster[node.UID] || inPolicy[node.UID] {
				next.failures[node.UID] = time.Time{}
			}
		}
	}
	return next, next.carryOver(c, now.Truncate(time.Microsecond), cluster)
}

// carryOver remembers a mass failure that has ended for as long as the Node stays NotReady: the last ones back need it most.
func (c *ClusterState) carryOver(last *ClusterState, now time.Time, cluster []*nodes.Node) (changed []*nodes.Node) {
	for _, node := range cluster {
		if node.IsReady() {
			continue
		}
		endedAt, was := last.failures[node.UID]
		_, is := c.failures[node.UID]
		if lasted := was && endedAt.IsZero(); is != lasted || node.ControlPlane && c.readyControlPlanes != last.readyControlPlanes {
			changed = append(changed, node)
		}
		if was && !is {
			if endedAt.IsZero() {
				endedAt = now
			}
			c.failures[node.UID] = endedAt
		}
	}
	return changed
}

// massFailure joins what the Nodes show with what the record remembers from before a restart.
func (c *ClusterState) massFailure(uid types.UID, recorded *v1alpha1.MassFailure, now time.Time) *v1alpha1.MassFailure {
	switch endedAt, known := c.failures[uid]; {
	case known && endedAt.IsZero():
		return &v1alpha1.MassFailure{}
	case known:
		return &v1alpha1.MassFailure{EndedAt: stamp(endedAt)}
	case recorded != nil && recorded.EndedAt == nil:
		return &v1alpha1.MassFailure{EndedAt: stamp(now)}
	}
	return recorded
}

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

	end, newest := 0, int64(0)
	for i, first := range g.failed {
		for ; end < len(g.failed) && g.failed[end].Since.Sub(first.Since) <= massFailureSpan; end++ {
			newest = max(newest, g.failed[end].Created.Unix())
		}
		// Replacements that came after the failure must not dilute it.
		cutoff := max(first.Since.Unix(), newest)
		existed := sort.Search(len(created), func(j int) bool { return created[j] > cutoff })
		// The i Nodes that failed earlier were not Ready before this group.
		g.ends, g.readyBefore = append(g.ends, end), append(g.readyBefore, existed-i)
	}
	return g
}

func (g groups) members(isMass func(size, readyBefore int) bool) map[types.UID]bool {
	members, marked := map[types.UID]bool{}, 0
	for i, end := range g.ends {
		if isMass(end-i, g.readyBefore[i]) {
			for marked = max(marked, i); marked < end; marked++ {
				members[g.failed[marked].UID] = true
			}
		}
	}
	return members
}
