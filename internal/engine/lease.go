package engine

import (
	"cmp"
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// LeaseChanged follows the Cache's kept Leases.
func (e *Engine) LeaseChanged(key nodes.Key) {
	kept := e.Cluster.KeptLease(key)
	if kept != nil && kept.IsRenewed(e.now()) {
		e.Scheduler.Enqueue(key)
		return
	}
	e.Scheduler.EnqueueLast(key)
}

// keepLease passes the Node's Lease to its record.
func (p *pass) keepLease(ctx context.Context, decision lifecycle.Decision) error {
	if p.Node == nil {
		// The watch may only lag behind the write that kept the Lease before the delete.
		began := p.now()
		leases, err := p.Cluster.ReadLeases(ctx, []string{p.key.Name})
		if err != nil {
			return p.afterRead(began, err)
		}
		p.Lease = new(leases[p.key.Name])
		if p.Lease.KeptFor == p.key.UID {
			return nil
		}
	}

	kept, err := p.Cluster.KeepLease(ctx, p.Record, p.Node, *p.Lease)
	p.noteLeaseWrite(err)
	if err == nil {
		// The reply is the freshest reading of the Lease that there can be.
		p.Lease = &kept
		p.leaseIsLast = true
		return nil
	}
	if isRefusal(err) && !lifecycle.MustKeepLease(decision.Status) {
		p.LeaseRefused = true
		p.Lease = nil
		return nil
	}
	return p.afterWrite(v1alpha1.WriteLease, err)
}

// handBackLease comes before the record can go, which would take a Lease that only the record owns with it.
func (p *pass) handBackLease(ctx context.Context, decision lifecycle.Decision) error {
	if !decision.HandBackLease {
		return nil
	}
	err := p.Cluster.HandBackLease(ctx, p.key.UID, cmp.Or(p.Node, p.Namesake))
	if apierrors.IsForbidden(err) {
		// The right has been withdrawn since, and the policy says so. A kubelet that loses its Lease makes another.
		err = nil
	}
	if err == nil {
		p.KeptLease = nil
	}
	return p.afterWrite(v1alpha1.WriteLease, err)
}

// isRefusal says whether the API server would turn the same write down again.
func isRefusal(err error) bool {
	return isAdmissionFailure(err) && isReportedAtOnce(err)
}

// noteLeaseWrite remembers why the last Lease could not be kept, for the policies' status.
func (e *Engine) noteLeaseWrite(err error) {
	refusal := ""
	if err != nil {
		if !isRefusal(err) {
			return
		}
		refusal = text.Clip(text.Line(err.Error()), maxMessageLength)
	}
	previous, _ := e.leaseRefusal.Swap(refusal).(string)
	if previous != refusal {
		e.scheduleHousekeeping()
	}
}
