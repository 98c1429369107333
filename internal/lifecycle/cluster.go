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
	// watchedFrom is the operator's first start, or zero if that is not known.
	watchedFrom time.Time
	// lossesFrom holds, for each policy in a slow failure, the time from which its losses are part of that.
	lossesFrom map[string]time.Time
}

// NewClusterState returns the state that goes on from a History.
func NewClusterState(history nodes.History) *ClusterState {
	return &ClusterState{failures: history.MassFailures, watchedFrom: history.WatchedFrom}
}

// MassFailures returns what the History keeps of them. It must not be changed.
func (c *ClusterState) MassFailures() map[types.UID]time.Time { return c.failures }

// countsInFailures leaves out the Nodes that never worked, and those that are being removed on purpose.
func countsInFailures(node *nodes.Node) bool {
	return !node.ScalingDown && node.Health != nodes.NeverReported
}

// Next counts the Nodes again. It also returns the NotReady Nodes for which something has changed.
func (c *ClusterState) Next(now time.Time, cluster []*nodes.Node, policies policy.Set, deletions *Deletions) (*ClusterState, []*nodes.Node) {
	next := &ClusterState{failures: map[types.UID]time.Time{}, watchedFrom: c.watchedFrom, lossesFrom: map[string]time.Time{}}
	var everyone, workers []*nodes.Node
	byPolicy := map[*policy.Policy][]*nodes.Node{}
	for _, node := range cluster {
		if node.ControlPlane && node.IsReady() && !node.Terminating {
			next.readyControlPlanes++
		}
		if !countsInFailures(node) {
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
	losses := deletions.losses()
	for p, own := range byPolicy {
		percent := int(*p.Spec.Limits.MassFailurePercent)
		if !c.watchedFrom.IsZero() {
			next.addSlowFailure(p.Name, slowFailure(own, losses[p.Name], c.watchedFrom, percent))
		}
		tooMany := func(size, before int) bool { return size >= minLosses && size*100 > percent*before }
		inCluster, inPolicy := clusterGroups.members(tooMany), groupsOf(own).members(tooMany)
		for _, node := range own {
			if allWorkers[node.UID] || inCluster[node.UID] || inPolicy[node.UID] {
				next.failures[node.UID] = time.Time{}
			}
		}
	}
	return next, next.carryOver(c, now.Truncate(time.Microsecond), cluster)
}

func (c *ClusterState) addSlowFailure(policyName string, members []*nodes.Node) {
	if len(members) == 0 {
		return
	}
	first := members[0].Since
	for _, node := range members {
		c.failures[node.UID] = time.Time{}
		first = earliest(first, node.Since)
	}
	c.lossesFrom[policyName] = first.Add(-lossWindow)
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
		// Replacements that came after the failure must not dilute it. The control plane dates them, so its stamp counts if that is earlier.
		began := first.Since
		if first.IsSilent() && !first.Transition.IsZero() {
			began = earliest(began, first.Transition)
		}
		cutoff := max(began.Unix(), newest)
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
