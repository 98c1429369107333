package connect

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"nodecleanup.dev/node-cleanup/internal/infra"
)

// InParallel works on every item, on that many at a time, so that a region or host that hangs delays no other.
// A panic in any of them goes on in the caller, which can recover from it.
func InParallel[T any](items []T, atOnce int, work func(i int, item T)) {
	var group errgroup.Group
	var panicked atomic.Pointer[any]
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error {
			defer func() {
				if cause := recover(); cause != nil {
					panicked.Store(&cause)
				}
			}()
			work(i, item)
			return nil
		})
	}
	_ = group.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(*cause)
	}
}

// GetEach looks each id up by itself, with that many calls under way at a time.
func GetEach(ctx context.Context, ids []infra.ID, atOnce int, get func(context.Context, infra.ID) (*infra.Machine, error)) []infra.Lookup {
	lookups := make([]infra.Lookup, len(ids))
	InParallel(ids, atOnce, func(i int, id infra.ID) {
		machine, err := get(ctx, id)
		lookups[i] = infra.Lookup{Machine: machine, Err: err}
	})
	return lookups
}
