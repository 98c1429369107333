package sim

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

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

func (o *operator) EachRecord() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for _, each := range o.Records("") {
			if !yield(&each) {
				return
			}
		}
	}
}

// IsCurrent is always true, as the simulated operator is not told when its watch lags.
func (*operator) IsCurrent() bool { return true }

// SeesLeases is always true too.
func (*operator) SeesLeases() bool { return true }

func (o *operator) Departed(key nodes.Key) *nodes.Node { return nodes.Recorded(o.Record(key)) }

func (o *operator) ReadRecord(_ context.Context, key nodes.Key) (*record, error) {
	return o.Record(key), nil
}

func (o *operator) ReadNode(_ context.Context, name string) (*nodes.Node, error) {
	o.traceCall(apiStream, "ReadNode", name)
	o.leaseIsLast = false
	o.noteReadAheadOfWatch(name)
	if n := o.etcd.named(name); n != nil {
		return o.Dated(n.Node), nil
	}
	return nil, nil
}

func (o *operator) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	o.leaseIsLast = true
	leases, err := o.readLeases(ctx, names)
	for name, reading := range leases {
		leases[name] = o.asShown(reading)
	}
	return leases, err
}

// asShown hides a Lease's renewals from a product whose veto is disarmed.
func (o *operator) asShown(reading nodes.Lease) nodes.Lease {
	if o.disarmed == leaseVeto {
		reading.RenewTime = time.Time{}
	}
	return reading
}

func (*operator) MissingRights(context.Context) (lifecycle.Access, error) {
	return lifecycle.Access{}, nil
}

func (o *operator) Workload(_ context.Context, summary *nodes.Node) (*lifecycle.Workload, error) {
	o.traceCall(apiStream, "Workload", summary.Name)
	o.leaseIsLast = false
	workload := &lifecycle.Workload{Inventory: o.inventoryOf(summary)}
	n := o.etcd.node(summary.UID)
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

// mishap makes one write fail, or kills the operator just before that write.
type mishap struct {
	// writesLeft is how many writes succeed first.
	writesLeft int
	fatal      bool
	downFor    time.Duration
}

// write is any write, each of which can be the operator's last.
func (o *operator) write(do func()) error {
	defer func() { o.leaseIsLast = false }()
	if o.hasStopped() {
		return errUnavailable
	}
	if err := o.sufferMishap(); err != nil {
		return err
	}
	do()
	return nil
}

// sufferMishap counts a write towards the mishap, and returns an error if this is the write that fails. None fails once the calm has begun.
func (o *operator) sufferMishap() error {
	m := o.mishap
	if m == nil || o.Now().Sub(epoch) >= o.calmFrom {
		return nil
	}
	if m.writesLeft > 0 {
		m.writesLeft--
		return nil
	}
	o.mishap = nil
	o.hinder(o.Now())
	if m.fatal {
		o.stopOperator(m.downFor)
	}
	return errUnavailable
}

// writeNode changes the Node, unless the Node has changed since the operator read it.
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
			o.auditBurden(n, burdenDrain)
			refused, _ = o.TryEvictions(ctx, read, pods)
			n.evicted = len(refused) == 0
		}
	})
	return refused, err
}

func (o *operator) Delete(_ context.Context, read *nodes.Node) error {
	o.traceCall(apiStream, "Delete", read.Name)
	return o.writeNode(read, func(n *node) {
		o.auditDelete(n)
		o.remove(n, theOperator)
	})
}

func (o *operator) CreateRecord(_ context.Context, r *record) error {
	o.traceRecord("CreateRecord", r)
	return o.write(func() {
		o.recordsCreated++
		r.UID = types.UID("record-" + strconv.Itoa(o.recordsCreated))
		o.etcd.records = append(o.etcd.records, r)
	})
}

func (o *operator) UpdateRecord(_ context.Context, r *record) error {
	o.traceRecord("UpdateRecord", r)
	return o.write(func() { o.replaceRecord(r) })
}

func (o *operator) replaceRecord(r *record) {
	stored := o.etcd.record(r.Spec.NodeUID)
	index := slices.Index(o.etcd.records, stored)
	o.etcd.records[index] = r
}

func (o *operator) UpdateStatus(_ context.Context, r *record) error {
	o.traceRecord("UpdateStatus", r)
	return o.write(func() {
		before := &o.etcd.record(r.Spec.NodeUID).Status
		status := &r.Status
		if o.disarmed == countReset {
			o.undoCountReset(before, status)
		}
		progressed := before.Phase != status.Phase || before.Reason != status.Reason || before.Confirmations != status.Confirmations
		if progressed && o.history != nil {
			o.narrate("%s: %s %s %s %v", r.Spec.NodeName, status.Phase, status.Confirmed, status.Reason, status.Holds)
		}
		o.auditRecord(r.Spec.NodeUID, status.Phase)
		o.replaceRecord(r)
	})
}

// undoCountReset plays a product whose count goes on after an answer that is not Gone.
func (o *operator) undoCountReset(before, status *v1alpha1.NodeCleanupStatus) {
	if !o.answered || status.Verdict == v1alpha1.VerdictGone || before.Phase != v1alpha1.PhaseConfirming {
		return
	}
	status.Phase = before.Phase
	status.Confirmations = before.Confirmations
	status.FirstGoneAt = before.FirstGoneAt
	status.LastGoneAt = new(metav1.NewMicroTime(o.Now()))
}

func (o *operator) DeleteRecord(_ context.Context, r *record) error {
	o.traceRecord("DeleteRecord", r)
	return o.write(func() {
		o.auditRecord(r.Spec.NodeUID, "")
		o.auditLeaseOfRecord(r)
		o.etcd.records = without(o.etcd.records, o.etcd.record(r.Spec.NodeUID))
		o.collectGarbage(r.Spec.NodeName)
	})
}

func (o *operator) SaveMemory(context.Context) error {
	if o.memory.Version() == o.savedMemory {
		return nil
	}
	o.traceMemory(o.memory)
	return o.write(func() {
		o.etcd.memory = o.memory.Clone()
		o.savedMemory = o.memory.Version()
	})
}
