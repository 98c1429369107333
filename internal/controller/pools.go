package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/existence/sources"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// pool is a policy with its running sources. It is immutable.
type pool struct {
	*policy.Policy
	panels sources.Panels
	// runners are in the order of the panels.
	runners []*runner
}

type runner struct {
	*existence.Batcher
	stop context.CancelFunc
}

// poolSet is all policies at one moment, so that no Node is judged by half of an edit.
type poolSet struct {
	policies policy.Set
	byName   map[string]*pool
}

func (s *poolSet) names() []string {
	names := make([]string, len(s.policies))
	for i, p := range s.policies {
		names[i] = p.Name
	}
	return names
}

type pools struct {
	refreshing sync.Mutex
	closed     bool
	set        atomic.Pointer[poolSet]
}

func (p *pools) current() *poolSet {
	if set := p.set.Load(); set != nil {
		return set
	}
	return &poolSet{}
}

// close keeps new sources from starting while the operator waits for its goroutines.
func (p *pools) close() {
	p.refreshing.Lock()
	defer p.refreshing.Unlock()
	p.closed = true
}

// refreshPools follows a change to any policy or Secret. Sources whose settings are the same run on.
func (o *operator) refreshPools(ctx context.Context) error {
	o.pools.refreshing.Lock()
	defer o.pools.refreshing.Unlock()
	var objects v1alpha1.NodeCleanupPolicyList
	if err := o.client.List(ctx, &objects); err != nil || o.pools.closed {
		return err
	}

	last, next := o.pools.current(), &poolSet{byName: map[string]*pool{}}
	var starts []func()
	changed := len(objects.Items) != len(last.byName)
	for _, object := range objects.Items {
		was := last.byName[object.Name]
		is := o.nextPool(ctx, policy.Resolve(&object, o.DryRun), was, &starts)
		next.byName[object.Name], next.policies = is, append(next.policies, is.Policy)
		changed = changed || is != was
	}
	if !changed {
		return nil
	}
	next.policies = policy.NewSet(next.policies...)
	o.pools.set.Store(next)

	for name, was := range last.byName {
		for _, r := range was.runners {
			if is := next.byName[name]; is == nil || !slices.Contains(is.runners, r) {
				r.stop()
			} else {
				// Any policy's edit can move Nodes into this one.
				r.RequestSurvey()
			}
		}
	}
	for _, start := range starts {
		start()
	}
	o.standing.outdate(true)
	o.enqueueSuspects(ctx)
	o.touch()
	return nil
}

// nextPool returns was itself if nothing about the policy has changed.
func (o *operator) nextPool(ctx context.Context, p *policy.Policy, was *pool, starts *[]func()) *pool {
	var existing sources.Panels
	if was != nil {
		existing = was.panels
	}
	is := &pool{Policy: p, panels: o.gatherer.Sources.Panels(ctx, p.Spec.Sources, existing)}
	for _, panel := range is.panels {
		if kept := slices.IndexFunc(existing, func(e sources.Panel) bool { return e.Panel == panel.Panel }); kept >= 0 {
			is.runners = append(is.runners, was.runners[kept])
			continue
		}
		life, stop := context.WithCancel(o.life)
		batcher := o.newBatcher(p, panel.Panel)
		is.runners = append(is.runners, &runner{batcher, stop})
		*starts = append(*starts, func() { o.workers.Go(func() { batcher.Run(life) }) })
	}
	if was != nil && was.Revision == p.Revision && slices.Equal(was.runners, is.runners) {
		return was
	}
	o.metrics.Policy(p.Name)
	return is
}

// newBatcher returns a Batcher that follows its policy through later edits.
func (o *operator) newBatcher(first *policy.Policy, panel *existence.Panel) *existence.Batcher {
	current := func() *policy.Policy { return cmp.Or(o.pools.current().policies.Named(first.Name), first) }
	roster := func() existence.Roster { return o.pools.current().policies.Roster(current(), o.fleet.All()) }
	return existence.NewBatcher(panel, o.Clock, roster, func() time.Duration { return current().Interval }, o.trustWatcher(first.Name, panel))
}

// trustWatcher returns what a panel calls after each round and survey.
func (o *operator) trustWatcher(policyName string, panel *existence.Panel) func() {
	var last existence.Trust
	var lastMemory uint64
	return func() {
		trust := panel.Trust()
		if memory := o.store.Memory.Version(); memory != lastMemory || fmt.Sprint(trust) != fmt.Sprint(last) {
			lastMemory = memory
			o.touch()
		}
		for _, stale := range trust.Stale {
			if !slices.Contains(last.Stale, stale) {
				o.announceStale(stale)
			}
		}
		if last.Surveyed && doubtsOf(trust) != doubtsOf(last) {
			o.recheck(policyName)
		}
		last = trust
	}
}

func doubtsOf(trust existence.Trust) [3]bool {
	return [3]bool{len(trust.Blind) > 0, len(trust.Pending) > 0, trust.Failure != ""}
}

// recheck has a policy's suspects asked about again, ahead of their back-off.
func (o *operator) recheck(policyName string) {
	o.nodeQueue.add(o.memos.outdate(policyName)...)
}

// ask puts a question to each panel that owns the Node, and calls done once all have answered.
func (p *pool) ask(question existence.Question, done func(existence.Answer)) {
	parts := make([]existence.Answer, len(p.runners))
	var outstanding atomic.Int32
	outstanding.Store(int32(len(parts)))
	for i, r := range p.runners {
		deliver := func(part existence.Answer) {
			if parts[i] = part; outstanding.Add(-1) > 0 {
				return
			}
			whole := existence.Answer{Direct: question.Direct}
			for _, part := range parts {
				whole.Merge(part)
			}
			done(whole)
		}
		if r.Claims(question.Node) {
			r.Ask(question, deliver)
		} else {
			deliver(r.Disown())
		}
	}
}

// lacksWitness says whether a panel that owns the Node had none to look up in its last survey.
func (p *pool) lacksWitness(node *nodes.Node) bool {
	return slices.ContainsFunc(p.panels, func(panel sources.Panel) bool { return panel.Trust().Asked == 0 && panel.Claims(node) })
}

func (p *pool) requestSurvey() {
	for _, r := range p.runners {
		r.RequestSurvey()
	}
}
