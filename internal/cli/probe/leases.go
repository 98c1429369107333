package probe

import (
	"context"
	"slices"
	"sync"
	"time"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// leaseLog keeps the last reading of each Lease.
type leaseLog struct {
	read nodes.LeaseReader
	mu   sync.Mutex
	last map[string]leaseReading
}

type leaseReading struct {
	nodes.Lease
	// changed is true once two readings have differed, which is life whatever the kubelet's clock says.
	changed, recent bool
}

func (r leaseReading) showsLife() bool { return r.changed || r.recent }

func (l *leaseLog) readAgain(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	leases, err := l.read(ctx, names)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		lease := leases[name]
		last, known := l.last[name]
		changedNow := known && lease.ChangedSince(last.RenewTime)
		l.last[name] = leaseReading{Lease: lease, changed: last.changed || changedNow, recent: lease.Recent(time.Now())}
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
		if reading.showsLife() {
			reading.RenewTime = now
			reading.Written = now
		}
		leases[name] = reading.Lease
	}
	return leases, nil
}

// WatchLeases finds out which of the Nodes renew their Lease. A kubelet that still reports may have a wrong
// clock, so the Lease of one that is accused is watched for a term before it counts as silent.
func (s *Sources) WatchLeases(ctx context.Context, suspects []*nodes.Node, accused func(*nodes.Node) bool) (err error) {
	started := time.Now()
	var open []string
	doubtful := map[string]bool{}
	for _, node := range suspects {
		_, silent := node.LastHeartbeat()
		open = append(open, node.Name)
		doubtful[node.Name] = !silent && accused(node)
	}
	hasTold := func(name string) bool {
		lease := s.leases.last[name]
		if !doubtful[name] || lease.showsLife() {
			return true
		}
		return lease.RenewTime.IsZero() || time.Since(started) > lease.Term()
	}
	poll := func() {
		_, err = s.leases.readAgain(ctx, open)
		if err != nil {
			open = nil
		}
		open = slices.DeleteFunc(open, hasTold)
	}
	poll()
	s.await(ctx, func() []string { return open }, poll)
	return err
}
