package controller

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
)

// inbox feeds a controller from code that is no watch. It holds on to keys until the controller starts.
type inbox[K comparable] struct {
	mu      sync.Mutex
	queue   workqueue.TypedRateLimitingInterface[K]
	waiting []K
}

// Start implements source.TypedSource.
func (in *inbox[K]) Start(_ context.Context, queue workqueue.TypedRateLimitingInterface[K]) error {
	in.mu.Lock()
	waiting := in.waiting
	in.queue, in.waiting = queue, nil
	in.mu.Unlock()
	in.add(waiting...)
	return nil
}

func (in *inbox[K]) String() string { return "inbox" }

func (in *inbox[K]) add(keys ...K) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.queue == nil {
		in.waiting = append(in.waiting, keys...)
		return
	}
	for _, key := range keys {
		in.queue.Add(key)
	}
}
