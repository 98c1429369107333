package lifecycle

import (
	"slices"
	"sort"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A pool can fail too slowly for any ten minutes to stand out, as when its kubelets' certificates expire one by one.
// So a Node is also in a mass failure while its policy has under half of the Ready Nodes that it had in the day before the Node failed.

const (
	lossWindow = 24 * time.Hour
	// minLosses is the least number of lost Nodes that makes a mass failure.
	minLosses = 3
	// minSlowPercent is the share of a policy's Nodes that may be lost within lossWindow, unless massFailurePercent allows more.
	minSlowPercent = 50
)

// census tells how many of a policy's Nodes were Ready at the time of each loss.
// A Node that anyone else has deleted is not in it, so a scale-down is no loss.
type census struct {
	ready int
	// joined and failed are in order of time.
	joined, failed []time.Time
}

func (c *census) addLoss(created, failed time.Time) {
	c.joined = append(c.joined, earliest(created, failed))
	c.failed = append(c.failed, failed)
}

// takeCensus counts the policy's Nodes, and those that we deleted. What failed before watchedFrom is a backlog, and is left out.
func takeCensus(own []*nodes.Node, deleted []nodes.Removal, watchedFrom time.Time) census {
	var c census
	counted := map[types.UID]bool{}
	for _, node := range own {
		if node.IsReady() {
			c.ready++
			c.joined = append(c.joined, node.Created)
		} else if !node.Since.Before(watchedFrom) {
			c.addLoss(node.Created, failedAt(node))
			counted[node.UID] = true
		}
	}
	for _, deletion := range deleted {
		if !counted[deletion.UID] && !deletion.FailedAt.Before(watchedFrom) {
			c.addLoss(deletion.Created, deletion.FailedAt)
		}
	}
	slices.SortFunc(c.joined, time.Time.Compare)
	slices.SortFunc(c.failed, time.Time.Compare)
	return c
}

// joinedBy counts the Nodes that had joined by that time.
func (c census) joinedBy(at time.Time) int {
	return sort.Search(len(c.joined), func(i int) bool { return c.joined[i].After(at) })
}

// hasReplaced says whether the policy has as many Ready Nodes as just before each of those Nodes failed.
func (c census) hasReplaced(failed []*nodes.Node) bool {
	for _, node := range failed {
		at := failedAt(node)
		failedEarlier := sort.Search(len(c.failed), func(i int) bool { return !c.failed[i].Before(at) })
		if c.ready < c.joinedBy(at)-failedEarlier {
			return false
		}
	}
	return true
}

// lastTimeTooMany returns the last time at which the policy had so many Ready Nodes that it has lost too large a share of them since.
func (c census) lastTimeTooMany(percent int) (_ time.Time, found bool) {
	if len(c.failed) < minLosses {
		return time.Time{}, false
	}
	for failedEarlier, at := range slices.Backward(c.failed) {
		readyThen := c.joinedBy(at) - failedEarlier
		lost := readyThen - c.ready
		if lost >= minLosses && lost*100 > percent*readyThen {
			return at, true
		}
	}
	return time.Time{}, false
}

// slowFailure returns those of a policy's Nodes that are in a slow mass failure.
func slowFailure(own []*nodes.Node, deleted []nodes.Removal, watchedFrom time.Time, massFailurePercent int) []*nodes.Node {
	if countFailed(own)+len(deleted) < minLosses {
		// A census sorts every Node, which a healthy pool is not worth.
		return nil
	}
	peak, found := takeCensus(own, deleted, watchedFrom).lastTimeTooMany(max(massFailurePercent, minSlowPercent))
	if !found {
		return nil
	}
	var members []*nodes.Node
	for _, node := range own {
		seenToFail := !node.IsReady() && !node.Since.Before(watchedFrom)
		if seenToFail && failedAt(node).Sub(peak) <= lossWindow {
			members = append(members, node)
		}
	}
	return members
}

func countFailed(pool []*nodes.Node) (failed int) {
	for _, node := range pool {
		if !node.IsReady() {
			failed++
		}
	}
	return failed
}
