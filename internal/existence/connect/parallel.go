package connect

import "golang.org/x/sync/errgroup"

// InParallel works on every item, on that many at a time, so that a region or host that hangs delays no other.
func InParallel[T any](items []T, atOnce int, work func(i int, item T)) {
	var group errgroup.Group
	group.SetLimit(atOnce)
	for i, item := range items {
		group.Go(func() error { work(i, item); return nil })
	}
	_ = group.Wait()
}
