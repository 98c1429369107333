package engine

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

// writeRecord brings the Node's record in line with the decision. A decision with no status wants no record.
func (p *pass) writeRecord(ctx context.Context, decision lifecycle.Decision) error {
	if decision.Status == nil {
		return p.deleteRecord(ctx)
	}
	if p.isAboutToDelete(decision) && sameProgress(&p.Record.Status, decision.Status) {
		// The time of the last check is not worth a write, which would call for another look at the Lease.
		return nil
	}

	var err error
	if p.Record == nil {
		err = p.createRecord(ctx)
	} else if decision.VoidApprovals {
		err = p.voidApprovals(ctx)
	}
	if err != nil {
		return err
	}
	return p.writeStatus(ctx, decision.Status)
}

func (p *pass) isAboutToDelete(decision lifecycle.Decision) bool {
	if decision.Action == lifecycle.ActionKeepLease {
		return p.Node != nil
	}
	return decision.Action == lifecycle.ActionDelete
}

func sameProgress(a, b *v1alpha1.NodeCleanupStatus) bool {
	if a.Phase != b.Phase || a.Reason != b.Reason {
		return false
	}
	return slices.Equal(a.LeftBehind, b.LeftBehind) && equality.Semantic.DeepEqual(a.Drain, b.Drain)
}

func (p *pass) createRecord(ctx context.Context) error {
	created := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: p.key.Name, NodeUID: p.key.UID}}
	created.Name = v1alpha1.RecordName(p.key.Name, p.key.UID)
	return p.storeRecord(ctx, p.Cluster.CreateRecord, created)
}

func (p *pass) voidApprovals(ctx context.Context) error {
	voided := *p.Record
	voided.Spec.ApprovedHolds = nil
	return p.storeRecord(ctx, p.Cluster.UpdateRecord, &voided)
}

func (p *pass) writeStatus(ctx context.Context, status *v1alpha1.NodeCleanupStatus) error {
	before := &p.Record.Status
	if sameStatus(before, status) {
		return nil
	}
	updated := *p.Record
	updated.Status = *status
	if err := p.storeRecord(ctx, p.Cluster.UpdateStatus, &updated); err != nil {
		return err
	}
	if p.Observer.RecordWritten != nil {
		p.Observer.RecordWritten(ctx, before, p.Record)
	}
	return nil
}

func sameStatus(a, b *v1alpha1.NodeCleanupStatus) bool {
	// Most writes only record a new check, and reflection is slow to get to that field.
	return a.LastGoneAt.Equal(b.LastGoneAt) && equality.Semantic.DeepEqual(a, b)
}

// storeRecord sends the record with one of the Writer's methods, and on success puts the record into the snapshot.
func (p *pass) storeRecord(ctx context.Context, write func(context.Context, *v1alpha1.NodeCleanup) error, record *v1alpha1.NodeCleanup) error {
	err := write(ctx, record)
	if err == nil {
		p.Record = record
	}
	return p.afterWrite(v1alpha1.WriteRecord, err)
}

func (p *pass) deleteRecord(ctx context.Context) error {
	if p.Record == nil {
		return nil
	}
	err := p.Cluster.DeleteRecord(ctx, p.Record)
	if err := p.afterWrite(v1alpha1.WriteRecord, err); err != nil {
		return err
	}
	p.Record = nil
	if p.Node != nil && p.Node.IsReady() {
		p.event(p.key, corev1.EventTypeNormal, "Recovered", "The Node is Ready again.")
	}
	return nil
}
