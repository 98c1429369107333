package nodes

import (
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// A new machine with the old name may renew the Lease once, just before it registers. So it takes two renewals to show a kubelet with no Node.
	renewalsNeeded = 2
	// maxRenewalGap is the longest pause between two renewals in a row. A kubelet's default is 10 s, and some are tuned far slower.
	maxRenewalGap = 5 * time.Minute
)

// KeptLease is what a watch has seen of the Lease of a Node that is deleted, or is about to be.
// Renewals are counted as changes, so the kubelet's clock plays no part.
type KeptLease struct {
	// For is the UID of the Node.
	For types.UID

	renewTime time.Time
	// seenAt is when the watch saw the last renewal, or else when it first saw the Lease.
	seenAt   time.Time
	renewals uint8
}

// IsRenewed says whether a kubelet goes on renewing the Lease.
func (k *KeptLease) IsRenewed(now time.Time) bool {
	return k.renewals >= renewalsNeeded && now.Before(k.SilentAt())
}

// SilentAt is when the Lease counts as standing still, unless it is renewed before then.
func (k *KeptLease) SilentAt() time.Time { return k.seenAt.Add(maxRenewalGap) }

// after returns what is known after one more reading. k is nil for the first.
func (k *KeptLease) after(reading Lease, now time.Time) *KeptLease {
	next := &KeptLease{For: reading.KeptFor, renewTime: reading.RenewTime, seenAt: now}
	if k == nil || k.For != reading.KeptFor {
		return next
	}
	if !reading.ChangedSince(k.renewTime) {
		return k
	}
	next.renewals = 1
	if now.Before(k.SilentAt()) {
		next.renewals = min(k.renewals+1, renewalsNeeded)
	}
	return next
}

// KeptLeases follows the Leases that have the operator's label. The zero value is empty. One goroutine at a time may change it.
type KeptLeases struct {
	// OnLeaseChange, if set, is called when a Node's Lease has come to be kept, has ceased to be, or has begun to be renewed.
	OnLeaseChange func(Key)

	mu     sync.RWMutex
	byName map[string]*KeptLease
}

// KeptLease returns the Lease that is kept for that Node, or nil.
func (l *KeptLeases) KeptLease(key Key) *KeptLease {
	l.mu.RLock()
	defer l.mu.RUnlock()
	kept := l.byName[key.Name]
	if kept == nil || kept.For != key.UID {
		return nil
	}
	return kept
}

// LeaseNames returns the names of all kept Leases.
func (l *KeptLeases) LeaseNames() []string {
	l.mu.RLock()
	defer l.mu.RUnlock()
	names := make([]string, 0, len(l.byName))
	for name := range l.byName {
		names = append(names, name)
	}
	return names
}

// PutLease takes a new reading of a Lease. One that is missing, or is kept for no Node, is dropped.
func (l *KeptLeases) PutLease(name string, reading Lease, now time.Time) {
	l.mu.Lock()
	if l.byName == nil {
		l.byName = map[string]*KeptLease{}
	}
	old := l.byName[name]
	var current *KeptLease
	if reading.KeptFor == "" {
		delete(l.byName, name)
	} else {
		current = old.after(reading, now)
		l.byName[name] = current
	}
	l.mu.Unlock()

	for _, uid := range concernedBy(old, current, now) {
		if l.OnLeaseChange != nil {
			l.OnLeaseChange(Key{Name: name, UID: uid})
		}
	}
}

// concernedBy returns the Nodes that a change to a kept Lease matters to. Either state may be nil.
func concernedBy(old, current *KeptLease, now time.Time) []types.UID {
	if old != nil && current != nil && old.For == current.For {
		if current.IsRenewed(now) && !old.IsRenewed(now) {
			return []types.UID{current.For}
		}
		return nil
	}
	var uids []types.UID
	if old != nil {
		uids = append(uids, old.For)
	}
	if current != nil {
		uids = append(uids, current.For)
	}
	return uids
}
