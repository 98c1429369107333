// Package outlook sums up the Nodes that are down: which failed together, what is known of their machines, and what happens next.
// It does no I/O. The status and explain commands, a policy's status and the notifications all speak from it.
package outlook

import (
	"cmp"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// Cluster is all that the forecasts rest on.
type Cluster struct {
	Now       time.Time
	Nodes     []*nodes.Node
	Records   map[nodes.Key]*v1alpha1.NodeCleanup
	Policies  policy.Set
	State     *lifecycle.ClusterState
	Deletions *lifecycle.Deletions
}

// Rebuild returns the Cluster as an operator would have it that started now. The history may be empty.
func Rebuild(now time.Time, all []*nodes.Node, records []v1alpha1.NodeCleanup, policies policy.Set, history nodes.History) Cluster {
	var cache nodes.Cache
	for _, node := range all {
		cache.Put(node)
	}
	cache.RestoreDates(history.Dates)

	c := Cluster{
		Now:       now,
		Nodes:     cache.Nodes(),
		Records:   make(map[nodes.Key]*v1alpha1.NodeCleanup, len(records)),
		Policies:  policies,
		Deletions: lifecycle.NewDeletions(history),
	}
	for i := range records {
		record := &records[i]
		c.Records[nodes.KeyOf(record)] = record
		node := cache.Node(record.Spec.NodeName)
		if node != nil && node.UID != record.Spec.NodeUID {
			node = nil
		}
		c.Deletions.Note(record.Spec.NodeUID, node, nil, &record.Status, now)
	}
	c.State, _ = lifecycle.NewClusterState(history).Next(now, c.Nodes, policies, c.Deletions)
	return c
}

// Node is a Node that is down.
type Node struct {
	Name   string    `json:"name"`
	Policy string    `json:"policy,omitempty"`
	Since  time.Time `json:"notReadySince"`
	// MassFailure is true while the Node's mass failure lasts, or still holds it.
	MassFailure bool              `json:"massFailure,omitempty"`
	Machine     lifecycle.Machine `json:"machine"`
	Phase       v1alpha1.Phase    `json:"phase,omitempty"`
	Reason      v1alpha1.Reason   `json:"reason,omitempty"`
	lifecycle.Forecast
	// LastTurn is set if the Node queues under its policy's rate limit. It is when the last Node of that queue goes.
	LastTurn time.Time `json:"lastTurn,omitzero"`
	// HeldBy are the holds that keep the Node now, whereas the forecast has those that will.
	HeldBy []v1alpha1.Hold `json:"heldBy,omitempty"`
	// Approvable is true if the Node is held now, and one approval would lift all of its holds.
	Approvable bool `json:"approvable,omitempty"`
	// WaitsForAPerson is true if the Node is held now, and time will not change that.
	WaitsForAPerson bool `json:"waitsForAPerson,omitempty"`

	// AnsweredAt is when the sources first answered in this outage, at the latest. It is zero until they have.
	AnsweredAt time.Time   `json:"-"`
	Summary    *nodes.Node `json:"-"`
}

// IsDue says whether the Node is to be deleted or failed over, and that has yet to begin.
func (n Node) IsDue() bool { return !n.At.IsZero() && !n.Begun }

// Down returns the NotReady Nodes, in the order in which they failed.
func (c Cluster) Down() []Node {
	var down []Node
	for _, node := range c.Nodes {
		if !node.IsReady() {
			down = append(down, c.describe(node))
		}
	}
	slices.SortFunc(down, func(a, b Node) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.Name, b.Name)) })
	c.markQueues(down)
	for i := range down {
		down[i].inWholeSeconds()
	}
	return down
}

func (c Cluster) describe(node *nodes.Node) Node {
	snapshot := lifecycle.Snapshot{Now: c.Now, Node: node, Record: c.Records[node.Key()], ClusterState: c.State, Deletions: c.Deletions}
	snapshot.Policy, snapshot.Rivals = c.Policies.Governing(node)
	described := Node{Name: node.Name, Since: node.Since, Machine: lifecycle.MachineNotAsked, Forecast: lifecycle.Foresee(snapshot), Summary: node}
	if snapshot.Record != nil {
		described.addRecord(&snapshot.Record.Status)
	}
	endedAt, failedWithMany := c.State.MassFailures()[node.UID]
	lasts := failedWithMany && endedAt.IsZero()
	described.MassFailure = lasts || slices.Contains(described.Holds, v1alpha1.HoldMassFailure)
	if snapshot.Policy == nil {
		return described
	}
	described.Policy = snapshot.Policy.Name
	if !described.AnsweredAt.IsZero() {
		// A verdict that changes later in the outage moves verdictSince on.
		described.AnsweredAt = existence.Earliest(described.AnsweredAt, node.Since.Add(snapshot.Policy.NotReadyFor))
	}
	return described
}

func (n *Node) addRecord(status *v1alpha1.NodeCleanupStatus) {
	n.Policy = status.Policy
	n.Machine = lifecycle.MachineOf(status)
	n.Phase = status.Phase
	n.Reason = status.Reason
	for _, hold := range status.HoldDetails {
		n.HeldBy = append(n.HeldBy, hold.Name)
	}
	n.Approvable = lifecycle.CanBeApproved(status.HoldDetails)
	n.WaitsForAPerson = status.WaitingSince != nil
	if status.VerdictSince != nil {
		n.AnsweredAt = status.VerdictSince.Time
	}
}

// markQueues gives LastTurn to the Nodes that are too many for their policy's rate limit.
func (c Cluster) markQueues(down []Node) {
	dueByPolicy := map[string][]*Node{}
	for i := range down {
		if down[i].IsDue() {
			dueByPolicy[down[i].Policy] = append(dueByPolicy[down[i].Policy], &down[i])
		}
	}
	for name, due := range dueByPolicy {
		if p := c.Policies.Named(name); p != nil {
			c.markQueue(p, due)
		}
	}
}

func (c Cluster) markQueue(p *policy.Policy, due []*Node) {
	slices.SortFunc(due, func(a, b *Node) int { return a.At.Compare(b.At) })
	times := make([]time.Time, len(due))
	for i, node := range due {
		times[i] = node.At
	}
	turns := c.Deletions.Turns(p, times)
	firstDelayed := 0
	for firstDelayed < len(due) && turns[firstDelayed].Equal(times[firstDelayed]) {
		firstDelayed++
	}
	if firstDelayed == len(due) {
		return
	}
	// Nodes that fall due within one check of each other race for the same places.
	queueBegins := times[firstDelayed].Add(-p.Interval)
	for _, node := range due {
		if !node.At.Before(queueBegins) {
			node.LastTurn = turns[len(turns)-1]
		}
	}
}

func (n *Node) inWholeSeconds() {
	for _, at := range []*time.Time{&n.Since, &n.At, &n.IfTerminated, &n.LastTurn} {
		*at = at.UTC().Truncate(time.Second)
	}
}
