package controller

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/drain"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/restore"
)

// apply writes a decision in an order that is safe to cut short anywhere: what
// frees a Node comes first, and what burdens it only after the record says so.
func (p *pass) apply(ctx context.Context, decision lifecycle.Decision) error {
	if p.Node != nil && p.Node.Marks.Within(decision.Marks) != p.Node.Marks {
		if err := p.mark(ctx, p.Node.Marks.Within(decision.Marks)); err != nil {
			return err
		}
	}
	if len(decision.Refuted) > 0 {
		p.store.Memory.Add(p.UID, decision.Refuted...)
		if err := p.store.Save(ctx); err != nil {
			return err
		}
		if p.pool != nil {
			p.pool.requestSurvey()
		}
	}
	if decision.Action == lifecycle.ActionDelete && sameOutcome(&p.Record.Status, decision.Status) {
		// The time of the last check is not worth a write between the look at the Lease and the delete.
		return nil
	}
	if err := p.writeRecord(ctx, decision); err != nil || p.Node == nil {
		return err
	}
	return p.mark(ctx, decision.Marks)
}

func sameOutcome(a, b *v1alpha1.NodeCleanupStatus) bool {
	return a.Phase == b.Phase && a.Reason == b.Reason && slices.Equal(a.LeftBehind, b.LeftBehind) && equality.Semantic.DeepEqual(a.Drain, b.Drain)
}

func (p *pass) mark(ctx context.Context, want nodes.Marks) error {
	have := p.Node.Marks
	if have == want && (!want.Cordon || p.Node.Cordoned) {
		return nil
	}
	if p.Live == nil {
		decidedOn := p.Node.ResourceVersion
		if err := p.gatherer.ReadNode(ctx, &p.Case); err != nil {
			return err
		}
		if p.Node == nil || p.Node.ResourceVersion != decidedOn {
			return apierrors.NewConflict(schema.GroupResource{Resource: "nodes"}, p.Name, nil)
		}
	}
	marked, err := drain.Mark(ctx, p.clientset, p.Live, want)
	if err != nil {
		return err
	}
	p.gatherer.SetNode(&p.Case, marked)
	p.announceMarks(ctx, p.Node, have)
	return nil
}

func (p *pass) writeRecord(ctx context.Context, decision lifecycle.Decision) error {
	if decision.Status == nil {
		return p.deleteRecord(ctx)
	}
	if p.Record == nil {
		created := &record{
			ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.RecordName(p.Name, p.UID)},
			Spec:       v1alpha1.NodeCleanupSpec{NodeName: p.Name, NodeUID: p.UID},
		}
		if err := p.wrote(created, p.client.Create(ctx, created)); err != nil {
			return err
		}
	}
	if decision.VoidApprovals {
		voided := p.Record.DeepCopy()
		voided.Spec.ApprovedHolds = nil
		if err := p.wrote(voided, p.client.Update(ctx, voided)); err != nil {
			return err
		}
	}
	before := p.Record.Status
	if equality.Semantic.DeepEqual(before, *decision.Status) {
		return nil
	}
	updated := &record{ObjectMeta: *p.Record.ObjectMeta.DeepCopy(), Spec: *p.Record.Spec.DeepCopy(), Status: *decision.Status.DeepCopy()}
	if err := p.wrote(updated, p.client.Status().Update(ctx, updated)); err != nil {
		return err
	}
	p.announce(ctx, &before, p.Record)
	return nil
}

func (p *pass) deleteRecord(ctx context.Context) error {
	if p.Record == nil {
		return nil
	}
	before := p.Record
	err := p.client.Delete(ctx, before, client.Preconditions{UID: &before.UID, ResourceVersion: &before.ResourceVersion})
	if err := p.wrote(nil, client.IgnoreNotFound(err)); err != nil {
		return err
	}
	p.announceClosed(ctx, before, p.Node)
	return nil
}

// wrote keeps our own write at hand until the cache shows it. After a failure only the cache is to be believed.
func (p *pass) wrote(written *record, err error) error {
	if err != nil {
		p.memos.with(p.key, func(m *memo) { m.written, m.overwritten = nil, nil })
		return fmt.Errorf("writing the record of %s: %w", p.Name, err)
	}
	if written != nil {
		written.ManagedFields = nil
	}
	overwritten := versionOf(p.Record)
	p.memos.with(p.key, func(m *memo) {
		m.written, m.overwritten = written, append(m.overwritten, overwritten)
		// The watch may have been quicker than the reply.
		m.freshest(p.cachedRecord(p.key))
	})
	p.Record = written
	return nil
}

func (p *pass) act(ctx context.Context, decision lifecycle.Decision) (err error) {
	switch decision.Action {
	case lifecycle.ActionEvict:
		p.Evicted = &lifecycle.Evictions{}
		p.Evicted.Refused, err = drain.Evict(ctx, p.clientset, p.Pods.Evictable, false)
	case lifecycle.ActionRemoveEtcdMember:
		p.removeEtcdMember(ctx, decision.Status.Drain.EtcdMember)
	case lifecycle.ActionDelete:
		err = drain.Delete(ctx, p.clientset, p.Node)
	case lifecycle.ActionRestore:
		err = p.restore(ctx)
	}
	return err
}

func (p *pass) removeEtcdMember(ctx context.Context, id string) {
	p.Etcd, p.Lease = nil, nil
	etcd, err := p.gatherer.Etcd(ctx, p.Policy)
	if err == nil {
		err = etcd.Remove(ctx, p.Node, p.fleet.All(), id)
	}
	if err != nil {
		p.Etcd = &lifecycle.EtcdMember{ID: id, Blocked: fmt.Sprintf("removing the etcd member %s failed: %v", id, err)}
		return
	}
	p.announceEtcdRemoval(ctx, p.Node, id)
}

func (p *pass) restore(ctx context.Context) error {
	history, err := p.history(ctx, p.Name)
	if err != nil {
		return err
	}
	if latest := restore.Latest(history); latest != nil && latest.Status.DeletedAt.After(p.Record.Status.DeletedAt.Time) {
		p.RestoreRefusal = "the record " + latest.Name + " is about a later Node of that name"
		return nil
	}
	node, err := restore.Node(ctx, p.clientset, p.Record, history, p.Clock.Now())
	switch {
	case restore.IsRefusal(err):
		p.RestoreRefusal = err.Error()
	case err != nil:
		return err
	default:
		p.gatherer.SetNode(&p.Case, node)
	}
	return nil
}
