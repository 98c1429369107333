package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// activePolicy is a policy with its running sources. An edit makes a new activePolicy, and never changes one.
type activePolicy struct {
	*policy.Policy
	groups existence.Groups
	// workers are in the order of the groups.
	workers []*worker
}

// lacksWitness says whether a group that owns the Node had no Ready Node to look up in its last survey.
func (p *activePolicy) lacksWitness(node *nodes.Node) bool {
	return slices.ContainsFunc(p.groups, func(group *existence.Group) bool {
		return group.Trust().Asked == 0 && group.Claims(node)
	})
}

func (p *activePolicy) requestSurvey() {
	for _, w := range p.workers {
		w.Checker.RequestSurvey()
		w.wake()
	}
}

// stopUnusedWorkers ends the workers and sessions that the policy's successor has not taken over. A deleted policy has a nil successor.
func (p *activePolicy) stopUnusedWorkers(successor *activePolicy) {
	for i, w := range p.workers {
		if successor == nil || !slices.Contains(successor.workers, w) {
			w.stop()
			p.groups[i].Close()
		}
	}
}

// policySet is all policies at one moment, so that no Node is judged by half of an edit.
type policySet struct {
	policy.Set
	byName map[string]*activePolicy
}

func (s *policySet) governing(node *nodes.Node) *activePolicy {
	p, _ := s.Governing(node)
	if p == nil {
		return nil
	}
	return s.byName[p.Name]
}

type policies struct{ atomic.Pointer[policySet] }

// areSet is false until the first call of SetPolicies.
func (p *policies) areSet() bool { return p.Load() != nil }

func (p *policies) current() *policySet {
	if set := p.Load(); set != nil {
		return set
	}
	return &policySet{}
}

// Policies returns the policies in force.
func (e *Engine) Policies() policy.Set { return e.policies.current().Set }

// SetPolicies follows a change to any policy or Secret. Sources whose settings are the same run on. Calls must not overlap.
func (e *Engine) SetPolicies(ctx context.Context, given policy.Set) {
	last := e.policies.current()
	next := &policySet{byName: map[string]*activePolicy{}}
	for _, p := range given {
		active := e.activate(ctx, p, last.byName[p.Name])
		next.byName[p.Name] = active
		next.Set = append(next.Set, active.Policy)
	}
	if e.policies.areSet() && maps.Equal(last.byName, next.byName) {
		return
	}

	e.policies.Store(next)
	for name, previous := range last.byName {
		previous.stopUnusedWorkers(next.byName[name])
	}
	for _, node := range e.Cluster.Nodes() {
		e.forgetForeignMachines(node)
	}
	for _, p := range next.Set {
		// Any policy's edit can move Nodes into this one.
		next.byName[p.Name].requestSurvey()
	}
	e.scheduleRecount(countUnsafe)
	e.EnqueueAll()
}

// Close ends the sources' sessions, once the engine's context has ended.
func (e *Engine) Close() {
	for _, p := range e.policies.current().byName {
		for _, group := range p.groups {
			group.Close()
		}
	}
}

// forgetForeignMachines forgets the machines that were found by sources which the Node's policy does not have.
// They stay if no policy looks for the Node's machine, since nothing would take their place. The old policy may also be back
// in a moment, as when it is deleted and applied again.
func (e *Engine) forgetForeignMachines(node *nodes.Node) {
	p := e.policies.current().governing(node)
	if p == nil {
		return
	}
	e.Memory.ForgetMachines(node.UID, func(identity existence.Identity) bool {
		isForeign := !slices.Contains(p.SourceDigests, identity.Source)
		return isForeign && p.groups.CanFind(node)
	})
}

// activate starts a worker for each of the policy's new groups. If nothing about the policy has changed, the result is previous itself.
func (e *Engine) activate(ctx context.Context, p *policy.Policy, previous *activePolicy) *activePolicy {
	existing := cmp.Or(previous, &activePolicy{})
	active := &activePolicy{Policy: p, groups: e.Sources.Groups(ctx, p, existing.groups)}
	for _, group := range active.groups {
		if kept := slices.Index(existing.groups, group); kept >= 0 {
			active.workers = append(active.workers, existing.workers[kept])
		} else {
			active.workers = append(active.workers, e.startWorker(p, group))
		}
	}
	if previous != nil && previous.Revision == p.Revision && slices.Equal(previous.workers, active.workers) {
		return previous
	}
	return active
}

// Health describes a policy as far as its sources, the Nodes and the engine's writes tell. The second result is false if there is no such policy.
func (e *Engine) Health(name string) (policy.Health, bool) {
	set := e.policies.current()
	p := set.byName[name]
	if p == nil {
		return policy.Health{}, false
	}
	health := set.Health(p.Policy, e.Cluster.Nodes(), p.groups, e.Memory, e.Sources.NoSourceFix)
	failures := e.WriteFailures()
	// A failure that belongs to no policy, such as that of saving the memory, shows in every policy.
	health.WriteFailures = slices.Concat(failures[name], failures[""])
	health.LeaseRefusal, _ = e.leaseRefusal.Load().(string)
	return health, true
}
