package controller

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// scheduler is the engine.Scheduler of the operator.
type scheduler struct {
	clock.Clock
	queue priorityqueue.PriorityQueue[nodes.Key]
}

func (s scheduler) Enqueue(key nodes.Key) { s.queue.Add(key) }

func (s scheduler) EnqueueLast(key nodes.Key) {
	s.queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, key)
}

func (s scheduler) Repeat(ctx context.Context, step func(context.Context) time.Time) (wake func()) {
	woken := make(chan struct{}, 1)
	go s.repeat(ctx, step, woken)
	return func() {
		select {
		case woken <- struct{}{}:
		default:
			// A wake-up is already pending.
		}
	}
}

// repeat calls step at each wake-up, and at the time that step last returned, until the context ends.
func (s scheduler) repeat(ctx context.Context, step func(context.Context) time.Time, woken <-chan struct{}) {
	// A nil channel never fires, so with no time due only a wake-up brings on the next step.
	var due <-chan time.Time
	for {
		select {
		case <-woken:
		case <-due:
		case <-ctx.Done():
			return
		}
		next := step(ctx)
		if next.IsZero() {
			due = nil
		} else {
			due = s.After(next.Sub(s.Now()))
		}
	}
}

// requeueAt has a reconciler called again at that time, unless the time is zero.
func (o *operator) requeueAt(at time.Time) reconcile.Result {
	if at.IsZero() {
		return reconcile.Result{}
	}
	// controller-runtime takes a wait of zero to mean no requeue at all.
	wait := max(at.Sub(o.Clock.Now()), time.Millisecond)
	return reconcile.Result{RequeueAfter: wait}
}

// queueConstructor is the type of a controller's NewQueue option.
type queueConstructor[K comparable] = func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K]

// useQueue hands a controller a queue that has taken keys since before the controller started.
func useQueue[K comparable](queue workqueue.TypedRateLimitingInterface[K]) queueConstructor[K] {
	return func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
		return queue
	}
}
