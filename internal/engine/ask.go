package engine

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// activePolicy is a policy with its running sources. It is immutable.
type activePolicy struct {
	*policy.Policy
	groups existence.Groups
	// workers are in the order of the groups.
	workers []*worker
}

// worker runs one group's rounds and surveys.
type worker struct {
	*existence.Batcher
	wake, stop func()
}

// startWorker returns a worker that waits to be woken. It follows its policy through later edits.
func (e *Engine) startWorker(first *policy.Policy, group *existence.Group) *worker {
	current := func() *policy.Policy { return cmp.Or(e.Policies().Named(first.Name), first) }
	batcher := &existence.Batcher{
		Checker: group, Now: e.now, GatherFor: e.GatherFor, Worked: e.watchTrust(first.Name, group),
		Pool:     func() existence.Pool { return e.Policies().Pool(current(), e.Cluster.Nodes()) },
		Interval: func() time.Duration { return current().Interval },
	}
	life, stop := context.WithCancel(e.life)
	return &worker{batcher, e.Scheduler.Repeat(life, batcher.Step), stop}
}

// watchTrust returns what follows each of a group's rounds and surveys.
func (e *Engine) watchTrust(policyName string, group *existence.Group) func() {
	var last existence.Trust
	var lastMemory uint64
	doubts := func(t existence.Trust) [3]bool { return [3]bool{len(t.Blind) > 0, len(t.Pending) > 0, t.Failure != ""} }
	return func() {
		trust := group.Trust()
		if memory := e.Memory.Version(); memory != lastMemory || !reflect.DeepEqual(trust, last) {
			lastMemory = memory
			e.touch()
		}
		for _, stale := range trust.Stale {
			if !slices.Contains(last.Stale, stale) {
				e.event(nodes.Key{Name: stale.Name, UID: stale.UID}, corev1.EventTypeWarning, string(v1alpha1.ReasonStaleProviderID), policy.StaleMessage(stale))
			}
		}
		if last.Surveyed && doubts(trust) != doubts(last) {
			// The suspects are asked about again, ahead of their back-off.
			for _, key := range e.states.outdate(policyName) {
				e.Scheduler.Enqueue(key)
			}
		}
		last = trust
	}
}

// ask puts a question to each group that owns the Node, and calls done once all have answered.
func (p *activePolicy) ask(question existence.Question, done func(existence.Answer)) {
	parts := make([]existence.Answer, len(p.workers))
	var outstanding atomic.Int32
	outstanding.Store(int32(len(parts)))
	for i, w := range p.workers {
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
		if w.Checker.Claims(question.Node) {
			w.Ask(question, deliver)
			w.wake()
		} else {
			deliver(w.Checker.NotMine())
		}
	}
}

// lacksWitness says whether a group that owns the Node had none to look up in its last survey.
func (p *activePolicy) lacksWitness(node *nodes.Node) bool {
	return slices.ContainsFunc(p.groups, func(group *existence.Group) bool { return group.Trust().Asked == 0 && group.Claims(node) })
}

func (p *activePolicy) requestSurvey() {
	for _, w := range p.workers {
		w.Checker.RequestSurvey()
		w.wake()
	}
}
