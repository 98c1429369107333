package engine

import (
	"slices"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// NodeChanged follows the Cache. old is nil for a new Node, and node for a deleted one. The heartbeats of healthy Nodes pass at no cost.
func (e *Engine) NodeChanged(old, node *nodes.Node) {
	switch {
	case node == nil:
		e.Memory.Drop(old.UID)
		e.states.with(old.Key(), func(state *nodeState) { state.departed = old })
		e.Scheduler.EnqueueLast(old.Key())
		e.clusterChanged(old.IsReady() || old.ControlPlane)
		if old.IsReady() {
			e.requestIdentify()
		}
		return
	case old == nil:
		// The records of earlier Nodes learn that their name is in use again.
		e.enqueueRecords(node.Name)
		e.clusterChanged(!node.IsReady())
	case old.Health != node.Health, !old.Since.Equal(node.Since), old.ScalingDown != node.ScalingDown, old.Terminating != node.Terminating,
		old.ProviderID != node.ProviderID, !slices.Equal(old.Labels, node.Labels):
		e.clusterChanged(!node.IsReady() || old.IsReady())
	}

	e.followIdentity(old, node)
	replaced := old != nil && old.SystemUUID != "" && old.SystemUUID != node.SystemUUID
	if replaced {
		e.states.with(node.Key(), func(state *nodeState) { state.replaced = true })
	}
	if replaced || needsPasses(node) || old != nil && !old.IsReady() {
		e.Scheduler.Enqueue(node.Key())
	}
	if p := e.policyToSurvey(old, node); p != nil {
		p.requestSurvey()
	}
}

// followIdentity forgets a machine that may no longer be the Node's, and has a Ready Node's looked for.
func (e *Engine) followIdentity(old, node *nodes.Node) {
	if old == nil {
		old = &nodes.Node{}
	}
	moved, relabelled := old.ProviderID != node.ProviderID || old.SystemUUID != node.SystemUUID, !slices.Equal(old.Labels, node.Labels)
	if moved {
		e.Memory.ForgetMachines(node.UID, nil)
		e.touch()
	} else if relabelled && e.policies.Load() != nil {
		e.forgetForeignMachines(node)
	}
	// A Node that stops being Ready may leave its machine to another.
	if old.IsReady() != node.IsReady() || node.IsReady() && (moved || relabelled || old.BootID != node.BootID || !slices.Equal(old.Addresses, node.Addresses)) {
		e.requestIdentify()
	}
}

func (e *Engine) requestIdentify() {
	set := e.policies.current()
	for _, p := range set.Set {
		for _, w := range set.byName[p.Name].workers {
			w.Checker.RequestIdentify()
			w.wake()
		}
	}
}

func needsPasses(node *nodes.Node) bool { return !node.IsReady() || node.Marks != nodes.Marks{} }

// policyToSurvey returns the policy of a Ready Node that has something to prove to its sources: that
// it is back after a verdict against it, that its new id is right, or that they can see at all.
func (e *Engine) policyToSurvey(old, node *nodes.Node) *activePolicy {
	wasReady := old != nil && old.IsReady()
	if !node.IsReady() || wasReady && old.ProviderID == node.ProviderID {
		return nil
	}
	p := e.policies.current().governing(node)
	if p != nil && (e.Memory.Knows(node.UID) || !wasReady && (node.RestoredFrom != "" || p.lacksWitness(node))) {
		return p
	}
	return nil
}

func (e *Engine) clusterChanged(unsafe bool) {
	e.limits.outdate(unsafe)
	e.touch()
}

// RecordsChanged has the policies' health follow records that came, went or changed their phase.
func (e *Engine) RecordsChanged() { e.touch() }

func (e *Engine) enqueueRecords(nodeName string) {
	records := e.Cluster.Records(nodeName)
	for i := range records {
		e.Scheduler.Enqueue(nodes.KeyOf(&records[i]))
	}
}

// enqueueAll has every NotReady Node and every record looked at again.
func (e *Engine) enqueueAll() {
	for _, node := range e.Cluster.Nodes() {
		if needsPasses(node) {
			e.Scheduler.Enqueue(node.Key())
		}
	}
	for record := range e.Cluster.EachRecord() {
		e.Scheduler.Enqueue(nodes.KeyOf(record))
	}
}
