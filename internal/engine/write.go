package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// carryOut writes a decision in an order that is safe to cut short anywhere: what frees a Node comes first,
// and what burdens it only after the record says so. It returns false if there is more to decide.
func (p *pass) carryOut(ctx context.Context, decision lifecycle.Decision) (done bool, err error) {
	if err := p.freeThenRecord(ctx, decision); err != nil {
		return false, err
	}

	if p.mustRereadLease(decision) {
		p.Lease = nil
		return false, nil
	}
	if err := p.setMarks(ctx, decision); err != nil {
		return false, err
	}

	// A write of the marks makes the Lease no longer the last thing read.
	if p.mustRereadLease(decision) {
		p.Lease = nil
		return false, nil
	}
	if err := p.act(ctx, decision); err != nil {
		return false, err
	}
	// The watch reports a delete, and the record follows in that pass: behind the Nodes that have yet to go.
	return decision.Action == lifecycle.ActionNone || decision.Action == lifecycle.ActionDelete, nil
}

// freeThenRecord writes the record last. After a crash in between, the record still explains every mark on the Node.
func (p *pass) freeThenRecord(ctx context.Context, decision lifecycle.Decision) error {
	if err := p.undoMarks(ctx, decision); err != nil {
		return err
	}
	if err := p.saveRefuted(ctx, decision); err != nil {
		return err
	}
	return p.writeRecord(ctx, decision)
}

// mustRereadLease says whether a step that cannot be undone is next, and the kubelet may have come back during a request since the Lease was read.
func (p *pass) mustRereadLease(decision lifecycle.Decision) bool {
	return p.irreversible(decision) && !p.leaseIsLast
}

// irreversible says whether the decision holds a step that must directly follow a look at the Lease.
func (p *pass) irreversible(decision lifecycle.Decision) bool {
	taints := p.Node != nil && !p.Node.Marks.OutOfService && p.Node.Marked(decision.Marks).Marks.OutOfService
	return taints || decision.Action == lifecycle.ActionDelete || decision.Action == lifecycle.ActionRemoveEtcdMember
}

func (p *pass) undoMarks(ctx context.Context, decision lifecycle.Decision) error {
	if p.Node == nil || p.Node.Marks.Within(decision.Marks) == p.Node.Marks {
		return nil
	}
	hadCordon := p.Node.Marks.Cordon
	err := p.mark(ctx, p.Node.Marks.Within(decision.Marks))
	if hadCordon && !p.Node.Marks.Cordon {
		p.event(p.key, corev1.EventTypeNormal, "Uncordoned", "The drain was called off, and its cordon and taints are undone.")
	}
	return err
}

func (p *pass) setMarks(ctx context.Context, decision lifecycle.Decision) error {
	if p.Node == nil || p.Node.Marked(decision.Marks) == p.Node {
		return nil
	}
	leavesCordon := decision.Stalled || lifecycle.GoesOnWithoutCordon(decision.Status)
	if leavesCordon && decision.Marks == p.Node.Marks {
		// Someone has undone our cordon and left its annotation. Only a step of the drain may try to renew it.
		return nil
	}
	if err := p.mark(ctx, decision.Marks); err != nil {
		return err
	}
	return p.clearFailure(ctx)
}

func (p *pass) mark(ctx context.Context, want nodes.Marks) error {
	marked, err := p.Cluster.Mark(ctx, p.Node, want)
	if err == nil {
		p.setNode(marked)
	}
	return p.wrote(v1alpha1.WriteMarks, err)
}

func (p *pass) saveRefuted(ctx context.Context, decision lifecycle.Decision) error {
	if len(decision.Refuted) == 0 {
		return nil
	}
	p.Memory.Add(p.key.UID, decision.Refuted...)
	p.Memory.ForgetMachines(p.key.UID, p.isDisproved)
	err := p.wrote(v1alpha1.WriteMemory, p.Cluster.SaveMemory(ctx))
	if err == nil && p.active != nil {
		p.active.requestSurvey()
	}
	return err
}

// isDisproved says whether a Node that refutes a verdict thereby shows that its remembered machine is another's.
// A miss on the same boot shows a blind source instead. To forget that machine would let a namesake in another project take its place.
func (p *pass) isDisproved(machine existence.Identity) bool {
	if p.Node == nil || p.Record == nil || !machine.Checked(p.Node) {
		return true
	}
	return existence.Decisive(p.Record.Status.Sources).Reason != v1alpha1.ReasonMachineAbsent
}

func (p *pass) writeRecord(ctx context.Context, decision lifecycle.Decision) error {
	switch {
	case decision.Status == nil:
		return p.deleteRecord(ctx)
	case decision.Action == lifecycle.ActionDelete && sameProgress(&p.Record.Status, decision.Status):
		// The time of the last check is not worth a write, and another look at the Lease.
		return nil
	case p.Record == nil:
		created := &v1alpha1.NodeCleanup{Spec: v1alpha1.NodeCleanupSpec{NodeName: p.key.Name, NodeUID: p.key.UID}}
		created.Name = v1alpha1.RecordName(p.key.Name, p.key.UID)
		if err := p.put(ctx, p.Cluster.CreateRecord, created); err != nil {
			return err
		}
	case decision.VoidApprovals:
		voided := *p.Record
		voided.Spec.ApprovedHolds = nil
		if err := p.put(ctx, p.Cluster.UpdateRecord, &voided); err != nil {
			return err
		}
	}
	return p.writeStatus(ctx, decision.Status)
}

func sameProgress(a, b *v1alpha1.NodeCleanupStatus) bool {
	return a.Phase == b.Phase && a.Reason == b.Reason && slices.Equal(a.LeftBehind, b.LeftBehind) && equality.Semantic.DeepEqual(a.Drain, b.Drain)
}

func (p *pass) writeStatus(ctx context.Context, status *v1alpha1.NodeCleanupStatus) error {
	before := &p.Record.Status
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	updated := *p.Record
	updated.Status = *status
	err := p.put(ctx, p.Cluster.UpdateStatus, &updated)
	if err == nil && p.Observer.RecordWritten != nil {
		p.Observer.RecordWritten(ctx, before, p.Record)
	}
	return err
}

func (p *pass) put(ctx context.Context, write func(context.Context, *v1alpha1.NodeCleanup) error, record *v1alpha1.NodeCleanup) error {
	err := write(ctx, record)
	if err == nil {
		p.Record = record
	}
	return p.wrote(v1alpha1.WriteRecord, err)
}

func (p *pass) deleteRecord(ctx context.Context) error {
	if p.Record == nil {
		return nil
	}
	if err := p.wrote(v1alpha1.WriteRecord, p.Cluster.DeleteRecord(ctx, p.Record)); err != nil {
		return err
	}
	if p.Record = nil; p.Node != nil && p.Node.IsReady() {
		p.event(p.key, corev1.EventTypeNormal, "Recovered", "The Node is Ready again.")
	}
	return nil
}

func (p *pass) act(ctx context.Context, decision lifecycle.Decision) (err error) {
	switch decision.Action {
	case lifecycle.ActionNone:
		return nil
	case lifecycle.ActionEvict:
		err = p.wrote(v1alpha1.WriteEviction, p.evictBatch(ctx))
	case lifecycle.ActionRemoveEtcdMember:
		p.removeEtcdMember(ctx, decision.Status.Drain.EtcdMember)
	case lifecycle.ActionDelete:
		err = p.wrote(v1alpha1.WriteDelete, p.Cluster.Delete(ctx, p.Node))
	case lifecycle.ActionRestore:
		err = p.wrote(v1alpha1.WriteRestore, p.restore(ctx))
	}
	if err != nil {
		return err
	}
	return p.clearFailure(ctx)
}

// evictBatch has the Node and its Lease read again if pods are left, since the kubelet may be back before the next batch.
func (p *pass) evictBatch(ctx context.Context) error {
	began := p.now()
	batch := lifecycle.NextBatch(p.Snapshot, began)
	ctx, cancel := context.WithTimeout(ctx, batch.Wait)
	defer cancel()
	refused, err := p.Cluster.Evict(ctx, p.Node, batch.Pods)
	unfinished := &lifecycle.UnfinishedError{}
	if err != nil && !errors.As(err, &unfinished) {
		return err
	}
	p.Evicted = p.Evicted.With(began, refused, *unfinished)
	if len(unfinished.Unasked) > 0 {
		p.Lease = nil
	}
	return nil
}

// removeEtcdMember turns a failure into a hold, as it is Talos that refuses.
func (p *pass) removeEtcdMember(ctx context.Context, id string) {
	p.Etcd, p.Lease = nil, nil
	if err := p.Config.Etcd.RemoveEtcdMember(ctx, p.Policy, p.Node, p.Cluster.Nodes(), id); err != nil {
		p.Etcd = &lifecycle.EtcdMember{ID: id, Blocked: fmt.Sprintf("removing the etcd member %s failed: %v", id, err)}
		return
	}
	p.event(p.key, corev1.EventTypeNormal, "EtcdMemberRemoved", "The etcd member "+id+" was removed.")
}

func (p *pass) restore(ctx context.Context) error {
	manifest, err := lifecycle.NodeToRestore(p.Record, p.Cluster.Records(p.key.Name), p.now(), false)
	if err == nil {
		p.Namesake, err = p.Cluster.Restore(ctx, manifest)
	}
	if lifecycle.IsRefusal(err) {
		p.RestoreRefusal = err.Error()
		return nil
	}
	return err
}
