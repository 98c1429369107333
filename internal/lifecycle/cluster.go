package lifecycle

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// ClusterState is what the cluster as a whole says about each of its Nodes. It is immutable. The zero value knows nothing.
type ClusterState struct {
	readyControlPlanes int
	// failures holds when each Node's mass failure ended, or the zero time while it lasts.
	failures map[types.UID]time.Time
	// watchedFrom is the operator's first start, or zero if that is not known.
	watchedFrom time.Time
	// lossesFrom holds, for each policy in a slow failure, the time from which its losses are part of that.
	lossesFrom map[string]time.Time
	// hasMassFailure is true while any Node is in a mass failure that has not ended.
	hasMassFailure bool
	// successions holds, for a silent Node, the Ready Node that seems to run on its machine.
	successions map[types.UID]*existence.Succession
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
	for _, node := range cluster {
		if node.ControlPlane && node.IsReady() && !node.Terminating {
			next.readyControlPlanes++
		}
	}

	next.successions = existence.Successions(cluster)

	counted := sortNodes(cluster, policies)
	// A machine that has booted under a new Node has not failed.
	isReinstalled := func(node *nodes.Node) bool {
		succession := next.successions[node.UID]
		return succession != nil && succession.BootedAgain
	}
	counted.everyone = slices.DeleteFunc(counted.everyone, isReinstalled)
	counted.workers = slices.DeleteFunc(counted.workers, isReinstalled)
	clusterGroups := groupsOf(counted.everyone)
	withAllWorkers := groupsOf(counted.workers).members(func(size, readyBefore int) bool { return size >= 2 && size >= readyBefore })
	losses := deletions.losses()
	now = now.Truncate(time.Microsecond)
	replaced := map[types.UID]bool{}
	for p, all := range counted.byPolicy {
		own := all
		if len(next.successions) > 0 {
			own = slices.DeleteFunc(slices.Clone(all), isReinstalled)
		}
		percent := int(*p.Spec.Limits.MassFailurePercent)
		if !c.watchedFrom.IsZero() {
			next.addSlowFailure(p.Name, slowFailure(own, losses[p.Name], c.watchedFrom, percent))
		}
		tooMany := func(size, readyBefore int) bool { return size >= minLosses && size*100 > percent*readyBefore }
		inCluster := clusterGroups.members(tooMany)
		inPolicy := groupsOf(own).members(tooMany)
		var members []*nodes.Node
		for _, node := range own {
			if withAllWorkers[node.UID] || inCluster[node.UID] || inPolicy[node.UID] {
				members = append(members, node)
			}
		}
		next.addFastFailure(members, all, losses[p.Name], replaced)
	}
	next.hasMassFailure = len(next.failures) > 0
	return next, next.carryOver(c, replaced, now, cluster)
}

// addFastFailure marks those of a policy's Nodes that failed with many others. Once the pool has been replaced, they go into replaced instead.
func (c *ClusterState) addFastFailure(members, pool []*nodes.Node, deleted []nodes.Removal, replaced map[types.UID]bool) {
	if len(members) == 0 {
		return
	}
	isReplaced := takeCensus(pool, deleted, time.Time{}).hasReplaced(members)
	for _, node := range members {
		if isReplaced {
			replaced[node.UID] = true
		} else {
			c.failures[node.UID] = time.Time{}
		}
	}
}

// populations are the sets of Nodes in which a mass failure is looked for.
type populations struct {
	everyone, workers []*nodes.Node
	byPolicy          map[*policy.Policy][]*nodes.Node
}

func sortNodes(cluster []*nodes.Node, policies policy.Set) populations {
	sorted := populations{byPolicy: map[*policy.Policy][]*nodes.Node{}}
	for _, node := range cluster {
		if !countsInFailures(node) {
			continue
		}
		sorted.everyone = append(sorted.everyone, node)
		if !node.ControlPlane {
			sorted.workers = append(sorted.workers, node)
		}
		if p, _ := policies.Governing(node); p != nil {
			sorted.byPolicy[p] = append(sorted.byPolicy[p], node)
		}
	}
	return sorted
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
// replaced holds the Nodes whose mass failure has ended, whether or not it was seen while it lasted.
func (c *ClusterState) carryOver(last *ClusterState, replaced map[types.UID]bool, now time.Time, cluster []*nodes.Node) (changed []*nodes.Node) {
	for _, node := range cluster {
		if node.IsReady() {
			continue
		}
		endedAt, was := last.failures[node.UID]
		_, is := c.failures[node.UID]
		lasted := was && endedAt.IsZero()
		peersChanged := node.ControlPlane && c.readyControlPlanes != last.readyControlPlanes
		if is != lasted || peersChanged || c.successorChanged(last, node) {
			changed = append(changed, node)
		}
		if !is && (was || replaced[node.UID]) {
			if endedAt.IsZero() {
				endedAt = now
			}
			c.failures[node.UID] = endedAt
		}
	}
	return changed
}

func (c *ClusterState) successorChanged(last *ClusterState, node *nodes.Node) bool {
	return (c.successions[node.UID] == nil) != (last.successions[node.UID] == nil)
}

// massFailure joins what the Nodes show with what the record remembers from before a restart.
func (c *ClusterState) massFailure(uid types.UID, recorded *v1alpha1.MassFailure, now time.Time) *v1alpha1.MassFailure {
	endedAt, known := c.failures[uid]
	switch {
	case known && endedAt.IsZero():
		return &v1alpha1.MassFailure{}
	case known:
		return &v1alpha1.MassFailure{EndedAt: stamp(endedAt)}
	case recorded != nil && recorded.EndedAt == nil:
		return &v1alpha1.MassFailure{EndedAt: stamp(now)}
	}
	return recorded
}
