package sim

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file makes the operator an engine.Cluster, with the API server's part played by the world.

var errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "nodes"}, "", errors.New("the Node has changed"))

func (o *operator) Record(key nodes.Key) *record { return o.etcd.record(key.UID) }

func (o *operator) Records(name string) (records []record) {
	for _, r := range o.etcd.records {
		if name == "" || r.Spec.NodeName == name {
			records = append(records, *r)
		}
	}
	return records
}

func (o *operator) ReadNode(_ context.Context, name string) (*nodes.Node, error) {
	o.traceCall(apiStream, "ReadNode", name)
	o.leaseIsLast = false
	if n := o.etcd.named(name); n != nil {
		return o.Dated(n.Node), nil
	}
	return nil, nil
}

func (o *operator) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	o.leaseIsLast = true
	return o.readLeases(ctx, choose(o.disarmed == leaseVeto, nil, names))
}

func (*operator) MissingRights(context.Context) ([]string, error) { return nil, nil }

func (*operator) Deleter(context.Context, string) string { return "" }

func (o *operator) Workload(_ context.Context, summary *nodes.Node) (*lifecycle.Workload, error) {
	o.traceCall(apiStream, "Workload", summary.Name)
	o.leaseIsLast = false
	workload, n := &lifecycle.Workload{}, o.etcd.node(summary.UID)
	if n == nil {
		return workload, nil
	}
	if !n.evicted {
		workload.Evictable = []metav1.ObjectMeta{{Name: "app"}}
	}
	if n.HasVolumes {
		workload.Attachments = []string{"VolumeAttachment data"}
	}
	if n.machine.has(localVolume) {
		workload.LocalVolumes = []string{"local PersistentVolume scratch"}
	}
	return workload, nil
}

func (o *operator) TryEvictions(_ context.Context, summary *nodes.Node, _ []metav1.ObjectMeta) ([]string, error) {
	o.traceCall(apiStream, "TryEvictions", summary.Name)
	o.leaseIsLast = false
	if n := o.etcd.node(summary.UID); n != nil && !n.evicted && n.machine.has(strictBudget) {
		return []string{"PodDisruptionBudget strict refuses"}, nil
	}
	return nil, nil
}

// mishap makes one write fail, or kills the operator just before it.
type mishap struct {
	writesLeft int
	fatal      bool
	downFor    time.Duration
}

// write is any write, each of which can be the operator's last.
func (o *operator) write(do func()) error {
	defer func() { o.leaseIsLast = false }()
	if o.operator != o {
		return errUnavailable
	}
	if m := o.mishap; m != nil && o.Now().Sub(epoch) < o.calmFrom {
		if m.writesLeft--; m.writesLeft < 0 {
			if o.mishap = nil; m.fatal {
				o.stopOperator(m.downFor)
			}
			return errUnavailable
		}
	}
	do()
	return nil
}

// writeNode changes the Node, provided that it is as it was read.
func (o *operator) writeNode(read *nodes.Node, do func(*node)) error {
	n := o.etcd.node(read.UID)
	if n == nil || n.ResourceVersion != read.ResourceVersion {
		return errConflict
	}
	return o.write(func() { do(n) })
}

func (o *operator) Mark(_ context.Context, read *nodes.Node, want nodes.Marks) (marked *nodes.Node, err error) {
	o.traceCall(apiStream, "Mark", read.Name, want)
	err = o.writeNode(read, func(n *node) {
		o.setMarks(n, want)
		marked = o.Dated(n.Node)
	})
	return marked, err
}

func (o *operator) Evict(ctx context.Context, read *nodes.Node, pods []metav1.ObjectMeta) (refused []string, err error) {
	o.traceCall(apiStream, "Evict", read.Name, len(pods))
	err = o.write(func() {
		if n := o.etcd.node(read.UID); n != nil {
			o.auditBurden(n, "drained")
			refused, _ = o.TryEvictions(ctx, read, pods)
			n.evicted = len(refused) == 0
		}
	})
	return refused, err
}

func (o *operator) Delete(_ context.Context, read *nodes.Node) error {
	o.traceCall(apiStream, "Delete", read.Name)
	return o.writeNode(read, func(n *node) {
		o.narrate("%s is deleted", n.Name)
		o.auditDelete(n)
		n.deletedByOperator = true
		o.remove(n)
	})
}

func (o *operator) Restore(_ context.Context, object *corev1.Node) (restored *nodes.Node, err error) {
	o.traceCall(apiStream, "Restore", object)
	if o.etcd.named(object.Name) != nil {
		return nil, lifecycle.Refuse("a Node of that name exists")
	}
	from := find(o.etcd.records, func(r *record) bool { return r.Name == object.Annotations[v1alpha1.AnnotationRestoredFrom] })
	err = o.write(func() {
		was := o.removed[from.Spec.NodeUID]
		summary := *was.Marked(nodes.Marks{})
		summary.Cordoned, summary.RestoredFrom = false, from.Name
		restored = o.create(summary, was.pool, was.machine).Node
		for _, m := range o.machines {
			if m.nodeName == summary.Name {
				o.followKubelet(m)
			}
		}
	})
	return restored, err
}

func (o *operator) CreateRecord(_ context.Context, r *record) error {
	o.traceRecord("CreateRecord", r)
	return o.write(func() { o.etcd.records = append(o.etcd.records, r) })
}

func (o *operator) UpdateRecord(_ context.Context, r *record) error {
	o.traceRecord("UpdateRecord", r)
	return o.write(func() { o.replaceRecord(r) })
}

func (o *operator) replaceRecord(r *record) {
	o.etcd.records[slices.Index(o.etcd.records, o.etcd.record(r.Spec.NodeUID))] = r
}

func (o *operator) UpdateStatus(_ context.Context, r *record) error {
	o.traceRecord("UpdateStatus", r)
	return o.write(func() {
		before, status := &o.etcd.record(r.Spec.NodeUID).Status, &r.Status
		if o.disarmed == countReset && o.answered && status.Verdict != v1alpha1.VerdictGone && before.Phase == v1alpha1.PhaseConfirming {
			status.Phase, status.Confirmations, status.FirstGoneAt, status.LastGoneAt = before.Phase, before.Confirmations, before.FirstGoneAt, new(metav1.NewMicroTime(o.Now()))
		}
		if o.history != nil && (before.Phase != status.Phase || before.Reason != status.Reason || before.Confirmations != status.Confirmations) {
			o.narrate("%s: %s %s %s %v", r.Spec.NodeName, status.Phase, status.Confirmed, status.Reason, status.Holds)
		}
		o.auditRecord(r.Spec.NodeUID, status.Phase)
		o.replaceRecord(r)
	})
}

func (o *operator) DeleteRecord(_ context.Context, r *record) error {
	o.traceRecord("DeleteRecord", r)
	return o.write(func() {
		o.auditRecord(r.Spec.NodeUID, "")
		o.etcd.records = without(o.etcd.records, o.etcd.record(r.Spec.NodeUID))
	})
}

func (o *operator) SaveMemory(context.Context) error {
	if o.memory.Version() == o.savedMemory {
		return nil
	}
	o.traceMemory(o.memory)
	return o.write(func() { o.etcd.memory, o.savedMemory = o.memory.Clone(), o.memory.Version() })
}
