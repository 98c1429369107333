package nodes

import (
	"bytes"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// DefaultLeaseDuration is the kubelet's default, and serves for a Lease that names none.
const DefaultLeaseDuration = 40 * time.Second

// Lease is one reading of a Node's Lease. The zero value is a missing Lease.
type Lease struct {
	Exists bool
	// KeptFor is the Node whose record owns the Lease, or is empty.
	KeptFor types.UID
	// RenewTime comes from the kubelet's clock, which is often wrong.
	RenewTime time.Time
	Duration  time.Duration
	// Written is when the API server, by its own clock, took the last renewal, or zero if that is not known.
	Written time.Time
}

// LeaseReader reads Leases from the API server, never from a cache. A Node with no Lease is left out.
type LeaseReader func(ctx context.Context, names []string) (map[string]Lease, error)

// LeaseFrom summarises a Lease.
func LeaseFrom(lease *coordinationv1.Lease) Lease {
	reading := Lease{Exists: true, KeptFor: types.UID(lease.Labels[v1alpha1.LabelKeptFor])}
	if lease.Spec.RenewTime != nil {
		reading.RenewTime = lease.Spec.RenewTime.Time
	}
	if lease.Spec.LeaseDurationSeconds != nil {
		reading.Duration = time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second
	}
	for _, manager := range lease.ManagedFields {
		// The operator and the garbage collector write to a Lease too, but only to its metadata.
		renews := manager.FieldsV1 == nil || bytes.Contains(manager.FieldsV1.GetRawBytes(), []byte(`"f:renewTime"`))
		if renews && manager.Time != nil && manager.Time.After(reading.Written) {
			reading.Written = manager.Time.Time
		}
	}
	return reading
}

// Term is how long the Lease lasts. A kubelet renews its Lease four times in a term.
func (l Lease) Term() time.Duration {
	if l.Duration <= 0 {
		return DefaultLeaseDuration
	}
	return l.Duration
}

// Recent says whether the Lease was renewed within one term of now, on either side.
func (l Lease) Recent(now time.Time) bool {
	if l.RenewTime.IsZero() {
		return false
	}
	return now.Sub(l.RenewTime).Abs() <= l.Term()
}

// ChangedSince says whether the Lease was renewed after a reading that showed that renewTime.
func (l Lease) ChangedSince(earlier time.Time) bool {
	return !l.RenewTime.IsZero() && !l.RenewTime.Equal(earlier)
}

// MayBeRenewedAfter says whether a kubelet may have renewed the Lease after that time on the control plane's clock.
func (l Lease) MayBeRenewedAfter(stamp time.Time) bool {
	if l.RenewTime.IsZero() {
		return false
	}
	return l.Written.IsZero() || l.Written.After(stamp)
}
