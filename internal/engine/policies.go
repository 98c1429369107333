package engine

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// policySet is all policies at one moment, so that no Node is judged by half of an edit.
type policySet struct {
	policy.Set
	byName map[string]*activePolicy
}

func (s *policySet) governing(node *nodes.Node) *activePolicy {
	if p, _ := s.Governing(node); p != nil {
		return s.byName[p.Name]
	}
	return nil
}

type policies struct{ atomic.Pointer[policySet] }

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
	last, next := e.policies.current(), &policySet{byName: map[string]*activePolicy{}}
	changed := e.policies.Load() == nil || len(given) != len(last.Set)
	for _, p := range given {
		is := e.activate(ctx, p, last.byName[p.Name])
		next.byName[p.Name], next.Set = is, append(next.Set, is.Policy)
		changed = changed || is != last.byName[p.Name]
	}
	if !changed {
		return
	}
	e.policies.Store(next)
	for name, was := range last.byName {
		for i, w := range was.workers {
			if is := next.byName[name]; is == nil || !slices.Contains(is.workers, w) {
				w.stop()
				was.groups[i].Close()
			}
		}
	}
	for _, node := range e.Cluster.Nodes() {
		e.forgetForeignMachines(node)
	}
	for _, p := range next.Set {
		// Any policy's edit can move Nodes into this one.
		next.byName[p.Name].requestSurvey()
	}
	e.clusterChanged(true)
	e.enqueueAll()
}

// Close ends the sources' sessions, once the engine's context has ended.
func (e *Engine) Close() {
	for _, p := range e.policies.current().byName {
		for _, group := range p.groups {
			group.Close()
		}
	}
}

// forgetForeignMachines forgets what a source has found that does not belong to the Node's policy, if that looks for the machine itself.
// Otherwise nothing would take its place, and the Node's policy may be back in a moment, as when it is deleted and applied again.
func (e *Engine) forgetForeignMachines(node *nodes.Node) {
	p := e.policies.current().governing(node)
	if p == nil {
		return
	}
	e.Memory.ForgetMachines(node.UID, func(i existence.Identity) bool {
		return !slices.Contains(p.SourceDigests, i.Source) && p.groups.CanFind(node)
	})
}

// activate returns was itself if nothing about the policy has changed.
func (e *Engine) activate(ctx context.Context, p *policy.Policy, was *activePolicy) *activePolicy {
	existing := cmp.Or(was, &activePolicy{})
	is := &activePolicy{Policy: p, groups: e.Sources.Groups(ctx, p, existing.groups)}
	for _, group := range is.groups {
		if kept := slices.Index(existing.groups, group); kept >= 0 {
			is.workers = append(is.workers, existing.workers[kept])
		} else {
			is.workers = append(is.workers, e.startWorker(p, group))
		}
	}
	if was != nil && was.Revision == p.Revision && slices.Equal(was.workers, is.workers) {
		return was
	}
	return is
}

// Health describes a policy as far as its sources, the Nodes and the engine's writes tell. It is false if there is no such policy.
func (e *Engine) Health(name string) (policy.Health, bool) {
	set := e.policies.current()
	p := set.byName[name]
	if p == nil {
		return policy.Health{}, false
	}
	health, failures := set.Health(p.Policy, e.Cluster.Nodes(), p.groups, e.Memory, e.Sources.NoSourceFix), e.WriteFailures()
	health.WriteFailures = slices.Concat(failures[name], failures[""])
	return health, true
}
