package kube

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// newLeaseWatch watches only the Leases that have our label, so the heartbeats of Ready Nodes cost nothing.
func (c *Cluster) newLeaseWatch() *Watch {
	api := c.nodeLeases()
	list := func(ctx context.Context, options metav1.ListOptions) (*coordinationv1.LeaseList, error) {
		options.LabelSelector = v1alpha1.LabelKeptFor
		return api.List(ctx, options)
	}
	return &Watch{
		what:    "kept Leases",
		example: &coordinationv1.Lease{},
		store:   leaseStore{leases: c.KeptLeases, now: c.seen.now},
		list:    listInPages(list, func(lease *coordinationv1.Lease) runtime.Object { return readLease(lease) }),
		open: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector = v1alpha1.LabelKeptFor
			return api.Watch(ctx, options)
		},
	}
}

// SeesLeases implements engine.Cache.
func (c *Cluster) SeesLeases() bool { return c.leaseWatch.Failure() == nil }

// leaseReading lets a reflector hold a reading while it reads a list.
type leaseReading struct {
	nodes.Lease
	name string
}

func (r leaseReading) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: r.name} }

func (r leaseReading) DeepCopyObject() runtime.Object { return r }

func (leaseReading) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func readLease(object any) leaseReading {
	if reading, ok := object.(leaseReading); ok {
		return reading
	}
	lease := object.(*coordinationv1.Lease)
	return leaseReading{Lease: nodes.LeaseFrom(lease), name: lease.Name}
}

// leaseStore is the kept Leases as their Watch sees them.
type leaseStore struct {
	leases *nodes.KeptLeases
	now    func() time.Time
}

func (leaseStore) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return readLease(object), nil }
}

func (s leaseStore) Add(object any) error { return s.Update(object) }

func (s leaseStore) Update(object any) error {
	reading := readLease(object)
	s.leases.PutLease(reading.name, reading.Lease, s.now())
	return nil
}

func (s leaseStore) Delete(object any) error {
	s.leases.PutLease(readLease(object).name, nodes.Lease{}, s.now())
	return nil
}

func (s leaseStore) Replace(objects []any, _ string) error {
	listed := make(map[string]bool, len(objects))
	for _, object := range objects {
		reading := readLease(object)
		listed[reading.name] = true
		s.leases.PutLease(reading.name, reading.Lease, s.now())
	}
	for _, name := range s.leases.LeaseNames() {
		if !listed[name] {
			s.leases.PutLease(name, nodes.Lease{}, s.now())
		}
	}
	return nil
}

func (leaseStore) Resync() error { return nil }
