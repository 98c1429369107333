package engine

import (
	"slices"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// NodeChanged follows the Cache. old is nil for a new Node, and node for a deleted one. The heartbeats of healthy Nodes pass at no cost.
func (e *Engine) NodeChanged(old, node *nodes.Node) {
	switch {
	case node == nil:
		e.nodeDeleted(old)
	case old == nil:
		e.nodeAdded(node)
	default:
		e.nodeUpdated(old, node)
	}
}

func (e *Engine) nodeDeleted(node *nodes.Node) {
	e.Memory.Drop(node.UID)
	e.states.update(node.Key(), func(state *nodeState) { state.departed = node })
	e.Scheduler.EnqueueLast(node.Key())
	if node.IsReady() || node.ControlPlane {
		e.scheduleRecount(countUnsafe)
	} else {
		e.scheduleRecount(countStale)
	}
	if node.IsReady() {
		e.requestIdentify()
	}
}

func (e *Engine) nodeAdded(node *nodes.Node) {
	// The records of earlier Nodes learn that their name is in use again.
	e.enqueueRecords(node.Name)
	if node.IsReady() {
		e.scheduleRecount(countStale)
	} else {
		e.scheduleRecount(countUnsafe)
	}
	e.followIdentity(&nodes.Node{}, node)
	if needsPasses(node) {
		e.Scheduler.Enqueue(node.Key())
	}
	if node.IsReady() {
		e.surveyNewlyReady(node)
	}
}

func (e *Engine) nodeUpdated(old, node *nodes.Node) {
	recovered := !old.IsReady() && node.IsReady()
	if affectsCount(old, node) {
		if recovered {
			e.scheduleRecount(countStale)
		} else {
			e.scheduleRecount(countUnsafe)
		}
	}
	e.followIdentity(old, node)
	if old.SystemUUID == "" && node.SystemUUID != "" {
		// The records of earlier Nodes can now tell whether this is the same installation.
		e.enqueueRecords(node.Name)
	}

	replaced := old.SystemUUID != "" && old.SystemUUID != node.SystemUUID
	if replaced {
		e.states.update(node.Key(), func(state *nodeState) { state.replaced = true })
	}
	if replaced || recovered || needsPasses(node) {
		e.Scheduler.Enqueue(node.Key())
	}

	if recovered {
		e.surveyNewlyReady(node)
	} else if node.IsReady() && old.ProviderID != node.ProviderID {
		e.surveyNewProviderID(node)
	}
}

// affectsCount says whether an update bears on mass failures or on the limits.
func affectsCount(old, node *nodes.Node) bool {
	if old.Health != node.Health || !old.Since.Equal(node.Since) {
		return true
	}
	if old.ScalingDown != node.ScalingDown || old.Terminating != node.Terminating {
		return true
	}
	// These tell whether the Node is another's successor. A cloud controller adds the addresses only after the Node has registered.
	if old.SystemUUID != node.SystemUUID || old.BootID != node.BootID || !slices.Equal(old.Addresses, node.Addresses) {
		return true
	}
	return old.ProviderID != node.ProviderID || !slices.Equal(old.Labels, node.Labels)
}

func needsPasses(node *nodes.Node) bool { return !node.IsReady() || node.Marks != nodes.Marks{} }

// followIdentity forgets a machine that may no longer be the Node's, and has the sources look for the machine of a Ready Node.
func (e *Engine) followIdentity(old, node *nodes.Node) {
	moved := old.ProviderID != node.ProviderID || old.SystemUUID != node.SystemUUID
	relabelled := !slices.Equal(old.Labels, node.Labels)
	if moved {
		e.Memory.ForgetMachines(node.UID, nil)
		e.scheduleHousekeeping()
	} else if relabelled && e.policies.areSet() {
		// New labels can put the Node under a policy with other sources.
		e.forgetForeignMachines(node)
	}

	if old.IsReady() != node.IsReady() {
		// A Node that stops being Ready matters too, as it may leave its machine to another Node.
		e.requestIdentify()
		return
	}
	if !node.IsReady() {
		return
	}
	mayBeOnAnotherMachine := moved || old.BootID != node.BootID || !slices.Equal(old.Addresses, node.Addresses)
	if mayBeOnAnotherMachine || relabelled {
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

// surveyNewlyReady requests a survey if a Node that has become Ready has something to prove to its sources:
// that it is back after a verdict or a deletion, or that they can see any machine at all.
func (e *Engine) surveyNewlyReady(node *nodes.Node) {
	p := e.policies.current().governing(node)
	if p == nil {
		return
	}
	wasCalledGone := e.Memory.Knows(node.UID) || node.RestoredFrom != ""
	if wasCalledGone || p.lacksWitness(node) {
		p.requestSurvey()
	}
}

// surveyNewProviderID requests a survey if a Ready Node has refuted a verdict, since the sources may find the Node by its new id.
func (e *Engine) surveyNewProviderID(node *nodes.Node) {
	p := e.policies.current().governing(node)
	if p != nil && e.Memory.Knows(node.UID) {
		p.requestSurvey()
	}
}

// RecordsChanged has the policies' health follow records that came, went or changed their phase.
func (e *Engine) RecordsChanged() { e.scheduleHousekeeping() }

func (e *Engine) enqueueRecords(nodeName string) {
	records := e.Cluster.Records(nodeName)
	for i := range records {
		e.Scheduler.Enqueue(nodes.KeyOf(&records[i]))
	}
}

// EnqueueAll has every NotReady Node, every record and every kept Lease looked at again.
func (e *Engine) EnqueueAll() {
	for _, node := range e.Cluster.Nodes() {
		if needsPasses(node) || e.Cluster.KeptLease(node.Key()) != nil {
			e.Scheduler.Enqueue(node.Key())
		}
	}
	for record := range e.Cluster.EachRecord() {
		e.Scheduler.Enqueue(nodes.KeyOf(record))
	}
}
