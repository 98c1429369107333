package engine

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// worker runs one group's rounds and surveys.
type worker struct {
	*existence.Batcher
	wake func()
	stop func()
}

// startWorker returns a worker that waits to be woken. The worker follows its policy through later edits.
func (e *Engine) startWorker(initial *policy.Policy, group *existence.Group) *worker {
	current := func() *policy.Policy { return cmp.Or(e.Policies().Named(initial.Name), initial) }
	watcher := &trustWatcher{engine: e, policyName: initial.Name, group: group}
	batcher := &existence.Batcher{
		Checker:   group,
		Now:       e.now,
		GatherFor: e.GatherFor,
		Worked:    watcher.followChanges,
		Pool:      func() existence.Pool { return e.Policies().Pool(current(), e.Cluster.Nodes()) },
		Interval:  func() time.Duration { return current().Interval },
	}
	life, stop := context.WithCancel(e.life)
	wake := e.Scheduler.Repeat(life, batcher.Step)
	return &worker{Batcher: batcher, wake: wake, stop: stop}
}

// trustWatcher tells the rest of the engine what a group's rounds and surveys have found out about its sources.
type trustWatcher struct {
	engine     *Engine
	policyName string
	group      *existence.Group

	lastTrust         existence.Trust
	lastMemoryVersion uint64
}

// followChanges runs after each round and survey.
func (w *trustWatcher) followChanges() {
	e := w.engine
	trust := w.group.Trust()
	memoryVersion := e.Memory.Version()
	if memoryVersion != w.lastMemoryVersion || !reflect.DeepEqual(trust, w.lastTrust) {
		// Housekeeping saves the memory, and brings the policy's health up to date.
		e.scheduleHousekeeping()
	}
	for _, stale := range trust.Stale {
		if !slices.Contains(w.lastTrust.Stale, stale) {
			key := nodes.Key{Name: stale.Name, UID: stale.UID}
			e.event(key, corev1.EventTypeWarning, string(v1alpha1.ReasonStaleProviderID), policy.StaleMessage(stale))
		}
	}
	if w.lastTrust.Surveyed && doubtsOf(trust) != doubtsOf(w.lastTrust) {
		// A Gone now counts for more or less than before, so those Nodes are asked about again, ahead of their back-off.
		for _, key := range e.states.expireAnswers(w.policyName) {
			e.Scheduler.Enqueue(key)
		}
	}
	w.lastTrust = trust
	w.lastMemoryVersion = memoryVersion
}

// surveyDoubts are the outcomes of a survey that bear on whether a Gone is believed.
type surveyDoubts struct {
	blind, pending, failed bool
}

func doubtsOf(trust existence.Trust) surveyDoubts {
	return surveyDoubts{
		blind:   len(trust.Blind) > 0,
		pending: len(trust.Pending) > 0,
		failed:  trust.Failure != "",
	}
}
