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
	go func() {
		for due := (<-chan time.Time)(nil); ; {
			select {
			case <-woken:
			case <-due:
			case <-ctx.Done():
				return
			}
			due = nil
			if at := step(ctx); !at.IsZero() {
				due = s.After(at.Sub(s.Now()))
			}
		}
	}()
	return func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
}

// requeueAt has a reconciler called again at that time, unless it is zero.
func (o *operator) requeueAt(at time.Time) reconcile.Result {
	if at.IsZero() {
		return reconcile.Result{}
	}
	return reconcile.Result{RequeueAfter: max(at.Sub(o.Clock.Now()), time.Millisecond)}
}

// useQueue hands a controller a queue that has taken keys since before it started.
func useQueue[K comparable](queue workqueue.TypedRateLimitingInterface[K]) func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] {
	return func(string, workqueue.TypedRateLimiter[K]) workqueue.TypedRateLimitingInterface[K] { return queue }
}
