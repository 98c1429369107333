package probe

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// leaseLog keeps the last reading of each Lease.
type leaseLog struct {
	client *kube.Client
	mu     sync.Mutex
	last   map[string]LeaseReading
}

// LeaseReading is a Lease as it was last read.
type LeaseReading struct {
	nodes.Lease
	// changed is true once two readings have differed, which is life whatever the kubelet's clock says.
	changed, recent bool
}

func newLeaseLog(c *kube.Client) *leaseLog {
	return &leaseLog{client: c, last: map[string]LeaseReading{}}
}

// ShowsLife says whether the kubelet renews the Lease.
func (r LeaseReading) ShowsLife() bool { return r.changed || r.recent }

func (l *leaseLog) readAgain(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	leases, err := l.client.ReadLeases(ctx, names)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		lease := leases[name]
		last, known := l.last[name]
		changedNow := known && lease.ChangedSince(last.RenewTime)
		l.last[name] = LeaseReading{Lease: lease, changed: last.changed || changedNow, recent: lease.Recent(time.Now())}
	}
	return leases, nil
}

// at returns the Leases as they will be at that time. It runs only once all real reading is over, and so takes no lock.
func (l *leaseLog) at(ctx context.Context, now time.Time, names []string) (map[string]nodes.Lease, error) {
	var unread []string
	for _, name := range names {
		if _, known := l.last[name]; !known {
			unread = append(unread, name)
		}
	}
	if _, err := l.readAgain(ctx, unread); err != nil {
		return nil, err
	}
	leases := make(map[string]nodes.Lease, len(names))
	for _, name := range names {
		reading := l.last[name]
		if reading.ShowsLife() {
			reading.RenewTime = now
			reading.Written = now
		}
		leases[name] = reading.Lease
	}
	return leases, nil
}

// WatchLeases finds out which of the Nodes renew their Lease. A kubelet that still reports may have a wrong
// clock, so the Lease of one that is accused is watched for a term before it counts as silent.
func (s *Sources) WatchLeases(ctx context.Context, suspects []*nodes.Node, accused func(*nodes.Node) bool) error {
	return s.leases.watch(ctx, suspects, func(node *nodes.Node, _ nodes.Lease) bool {
		return !node.IsSilent() && accused(node)
	})
}

// Lease returns a Node's Lease as WatchLeases last saw it.
func (s *Sources) Lease(node *nodes.Node) nodes.Lease { return s.leases.last[node.Name].Lease }

// WatchLeases reads the Leases of Nodes that are about to lose their grace window, with no source.
// It watches each for a term, unless the control plane's own stamps show that the kubelet has fallen silent and stayed so.
func WatchLeases(ctx context.Context, c *kube.Client, suspects []*nodes.Node) (map[string]LeaseReading, error) {
	leases := newLeaseLog(c)
	err := leases.watch(ctx, suspects, func(node *nodes.Node, lease nodes.Lease) bool {
		return !node.IsSilent() || lease.MayBeRenewedAfter(node.Transition)
	})
	return leases.last, err
}

// watch reads each Node's Lease. It goes on reading those in doubt, until they change or have stood still for a term.
func (l *leaseLog) watch(ctx context.Context, suspects []*nodes.Node, inDoubt func(*nodes.Node, nodes.Lease) bool) (err error) {
	started := time.Now()
	var open []string
	byName := map[string]*nodes.Node{}
	for _, node := range suspects {
		open = append(open, node.Name)
		byName[node.Name] = node
	}
	hasTold := func(name string) bool {
		reading := l.last[name]
		if reading.ShowsLife() || !inDoubt(byName[name], reading.Lease) {
			return true
		}
		return reading.RenewTime.IsZero() || time.Since(started) > reading.Term()
	}
	poll := func() {
		_, err = l.readAgain(ctx, open)
		if err != nil {
			open = nil
		}
		open = slices.DeleteFunc(open, hasTold)
	}
	poll()
	await(ctx, l.client, func() []string { return open }, poll)
	return cmp.Or(err, ctx.Err())
}
