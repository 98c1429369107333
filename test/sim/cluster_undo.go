package sim

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file holds the writes of engine.Cluster by which a delete is undone.

// undoWrite names one of those writes.
type undoWrite string

const (
	writeKeepLease undoWrite = "keep a Lease"
	writeHandBack  undoWrite = "hand a Lease back"
	writeRestore   undoWrite = "restore a Node"
	writeGiveBack  undoWrite = "give back labels and taints"
)

var leaseResource = schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}

// writeUndo is write for a request that an ambush may be waiting for.
func (o *operator) writeUndo(request undoWrite, do func()) error {
	if o.ambush != nil && o.ambush.awaits == request {
		o.mishap = o.ambush.mishap
		o.ambush = nil
	}
	err := o.write(do)
	if err != nil {
		count(&o.tally.FailedUndoWrites, string(request))
	}
	return err
}

func (o *operator) KeepLease(_ context.Context, r *record, owner *nodes.Node, last nodes.Lease) (nodes.Lease, error) {
	name := r.Spec.NodeName
	o.traceCall(apiStream, "KeepLease", name, last.Exists)
	o.leaseIsLast = false
	l := o.etcd.lease(name)
	if last.Exists && l == nil {
		return nodes.Lease{}, apierrors.NewNotFound(leaseResource, name)
	}
	if !last.Exists && l != nil {
		return nodes.Lease{}, apierrors.NewAlreadyExists(leaseResource, name)
	}
	err := o.writeUndo(writeKeepLease, func() {
		if l == nil {
			l = o.createLease(name)
			o.awaitKubelet(name)
		}
		o.narrate("the Lease of %s is kept", name)
		l.keptFor = r.Spec.NodeUID
		l.ownerRecord = r.UID
		l.ownerNode = ""
		if owner != nil {
			l.ownerNode = owner.UID
		}
		o.publishIfKept(l)
	})
	if err != nil {
		return nodes.Lease{}, err
	}
	// The reply is a reading of the Lease.
	o.leaseIsLast = true
	return o.asShown(o.readingOf(l)), nil
}

func (o *operator) HandBackLease(_ context.Context, keptFor types.UID, owner *nodes.Node) error {
	o.traceCall(apiStream, "HandBackLease", owner.Name)
	o.leaseIsLast = false
	l := o.etcd.lease(owner.Name)
	if l == nil || l.keptFor != keptFor {
		return nil
	}
	return o.writeUndo(writeHandBack, func() {
		o.narrate("the Lease of %s is handed back", l.name)
		l.keptFor = ""
		l.ownerRecord = ""
		l.ownerNode = owner.UID
		o.publishLease(l.name, nodes.Lease{})
		// The operator's cache may hold a Node that is deleted by now.
		o.collectGarbage(l.name)
	})
}

func (o *operator) Restore(_ context.Context, object *corev1.Node) (restored *nodes.Node, err error) {
	o.traceCall(apiStream, "Restore", object)
	o.leaseIsLast = false
	if o.etcd.named(object.Name) != nil {
		return nil, lifecycle.RefuseTakenName(object.Name)
	}
	err = o.writeUndo(writeRestore, func() { restored = o.restore(nodes.From(withKubeletPort(object))) })
	return restored, err
}

// restore creates the Node that the operator has sent, and returns it as it is before its kubelet notices.
func (w *world) restore(sent *nodes.Node) *nodes.Node {
	from := find(w.etcd.records, func(r *record) bool { return r.Name == sent.RestoredFrom })
	was := w.etcd.departureOf(from.Spec.NodeUID)
	w.auditRestore(was, sent)

	summary := *sent
	// The manifests here leave out the labels that say these things.
	summary.ControlPlane = was.ControlPlane
	summary.Markers = was.Markers
	summary.HasVolumes = was.machine.has(attachedVolume)
	n := w.create(summary, was.machine)
	n.usedBy = was.usedBy
	w.noteReturn(n, was)
	if n.IsReady() {
		w.fallSilent(n)
	}
	w.awaitKubelet(n.Name)
	return n.Node
}

// awaitKubelet has the kubelet of that name, if there is one, find a new Node or Lease with its next heartbeat.
func (w *world) awaitKubelet(name string) {
	takes := time.Duration(1+w.serial%10) * time.Second
	w.After(takes, func() {
		if m := w.kubeletOf(name); m != nil {
			w.followKubelet(m)
		}
	})
}

func (o *operator) GiveBack(_ context.Context, read *nodes.Node, earlier *corev1.Node) ([]string, error) {
	o.traceCall(apiStream, "GiveBack", read.Name, earlier)
	o.leaseIsLast = false
	n := o.etcd.node(read.UID)
	if n == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("nodes"), read.Name)
	}
	object := objectOf(n)
	given := nodes.GiveBack(object, earlier)
	if len(given) == 0 {
		return nil, nil
	}
	err := o.writeUndo(writeGiveBack, func() {
		o.narrate("%s is given back %v", n.Name, given)
		o.auditGiveBack(n, o.etcd.departureOf(earlier.UID))
		patched := nodes.From(object)
		o.edit(n, func(summary *nodes.Node) {
			summary.Labels = patched.Labels
			summary.Taints = patched.Taints
			summary.Cordoned = patched.Cordoned
			summary.OptOut = patched.OptOut
		})
	})
	return given, err
}
