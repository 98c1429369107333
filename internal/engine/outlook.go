package engine

import (
	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/outlook"
)

// MassFailure sums up those of a policy's Nodes that are in a mass failure. It is nil if there are none.
func (e *Engine) MassFailure(policyName string) *outlook.Group {
	l := &e.limits
	l.mu.Lock()
	if !l.counted {
		e.recountLocked()
	}
	state := l.cluster
	l.mu.Unlock()
	if len(state.MassFailures()) == 0 {
		return nil
	}

	cluster := outlook.Cluster{
		Now:      e.now(),
		Nodes:    e.Cluster.Nodes(),
		Records:  map[nodes.Key]*v1alpha1.NodeCleanup{},
		Policies: e.Policies(),
		State:    state,
	}
	for _, node := range cluster.Nodes {
		if !node.IsReady() {
			cluster.Records[node.Key()] = e.Cluster.Record(node.Key())
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	cluster.Deletions = l.deletions
	return cluster.MassFailure(policyName)
}
