package nodes

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// The Ready condition is stamped by the kubelet's or the control plane's clock, and every wait runs on ours.
// This file turns the one into the other.

// stampTolerance covers a stamp's rounding to whole seconds, and the watch's delay.
// A stamp within the tolerance is kept, so that the usual case shows the same time as kubectl does.
const stampTolerance = 2 * time.Second

// Date is when, by our clock, a Node's Ready condition made the transition that has that stamp.
type Date struct {
	Transition time.Time `json:"transition"`
	Since      time.Time `json:"since"`
}

func (d Date) equal(other Date) bool {
	return d.Transition.Equal(other.Transition) && d.Since.Equal(other.Since)
}

// dated returns the Node with Since on our clock. last is the same Node as it was last seen, or nil.
func dated(node, last *Node, now time.Time) *Node {
	now = now.Truncate(time.Microsecond)
	node = node.withSignOfLifeDated(last, now)
	if last == nil {
		return node.withSince(dateAtFirstSight(node, now))
	}
	if last.Health == node.Health && last.Transition.Equal(node.Transition) {
		return node.withSince(last.Since)
	}
	// We saw the former state until now, whatever the stamp says.
	if node.Transition.After(now) || now.Sub(node.Transition) > stampTolerance {
		return node.withSince(now)
	}
	return node.withSince(node.Transition)
}

// dateAtFirstSight dates a transition that the operator did not see, by the later of the kubelet's and the control plane's stamps.
// A wait is then cut short only if both of their clocks are behind.
func dateAtFirstSight(node *Node, now time.Time) time.Time {
	since := node.Transition
	if node.LastStatus != nil && node.LastStatus.After(since) {
		since = *node.LastStatus
	}
	if since.After(now) {
		return now
	}
	return since
}

func (n *Node) withSince(since time.Time) *Node {
	if n.Since.Equal(since) {
		return n
	}
	changed := *n
	changed.Since = since
	return &changed
}

// Dates returns the dates of those NotReady Nodes whose stamp is not believed. A restart would lose them.
func Dates(cluster []*Node) map[types.UID]Date {
	dates := map[types.UID]Date{}
	for _, node := range cluster {
		if node.IsReady() || node.Transition.IsZero() {
			continue
		}
		if !node.Since.Equal(node.Transition) {
			dates[node.UID] = Date{Transition: node.Transition, Since: node.Since}
		}
	}
	return dates
}

// Dated returns a Node that was read past the cache, with the Since that the cache has or would give it.
func (c *Cache) Dated(node *Node) *Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.datedLocked(node)
}

func (c *Cache) datedLocked(node *Node) *Node {
	if c.Clock == nil {
		return node
	}
	var last *Node
	if i, ok := c.indexByName[node.Name]; ok && c.all[i].UID == node.UID {
		last = c.all[i]
	}
	return dated(node, last, c.Clock())
}

// RestoreDates gives the cached Nodes the dates that they had before a restart.
func (c *Cache) RestoreDates(dates map[types.UID]Date) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, node := range c.all {
		date, known := dates[node.UID]
		if known && date.Transition.Equal(node.Transition) {
			c.all[i] = node.withSince(date.Since)
		}
	}
}
