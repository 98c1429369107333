package ready

import (
	"context"
	"slices"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// leaseWatch tells whether a Node has outlived a look at it. It compares two readings of
// the Lease, both from after that look, so that the kubelet's clock does not matter.
type leaseWatch struct {
	// first is the Lease as it was read at since. since is zero until then.
	first nodes.Lease
	since time.Time
	// renewed is true once a later reading has differed.
	renewed bool
}

func (w *leaseWatch) hasBegun() bool { return !w.since.IsZero() }

func (w *leaseWatch) note(lease nodes.Lease, now time.Time) {
	if !w.hasBegun() {
		w.first = lease
		w.since = now
	} else if lease.ChangedSince(w.first.RenewTime) {
		w.renewed = true
	}
}

// watchLeases reads the Leases of the Nodes with those names in one call, and shows each to its watches.
func (t *Tracker) watchLeases(ctx context.Context, watches []namedWatch) (map[string]nodes.Lease, error) {
	names := make([]string, len(watches))
	for i, watch := range watches {
		names[i] = watch.name
	}
	slices.Sort(names)
	leases, err := t.sources.Leases(ctx, names)
	if err != nil {
		return nil, err
	}
	now := t.sources.Now()
	for _, watch := range watches {
		watch.note(leases[watch.name], now)
	}
	return leases, nil
}

type namedWatch struct {
	name string
	*leaseWatch
}
