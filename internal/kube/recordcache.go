package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// NodeNameField selects the records of one name.
const NodeNameField = "spec.nodeName"

// RecordCache writes records, and reads them from an informer without ever lagging behind those writes.
type RecordCache struct {
	api     client.Client
	mu      sync.Mutex
	written map[string]ownWrite
}

// ownWrite stands in for the informer for as long as that shows one of the overwritten versions. Its record is nil after a delete.
type ownWrite struct {
	record      *v1alpha1.NodeCleanup
	overwritten []string
}

// Record implements engine.Cache.
func (c *RecordCache) Record(key nodes.Key) *v1alpha1.NodeCleanup {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.freshest(v1alpha1.RecordName(key.Name, key.UID))
}

func (c *RecordCache) freshest(name string) *v1alpha1.NodeCleanup {
	cached := &v1alpha1.NodeCleanup{}
	// The informer is synced, so it fails only if there is no such record.
	err := c.api.Get(context.Background(), client.ObjectKey{Name: name}, cached, client.UnsafeDisableDeepCopy)
	if own := c.written[name]; slices.Contains(own.overwritten, cached.ResourceVersion) {
		return own.record
	}
	if delete(c.written, name); err != nil {
		return nil
	}
	return cached
}

// Records implements engine.Cache.
func (c *RecordCache) Records(name string) []v1alpha1.NodeCleanup {
	var list v1alpha1.NodeCleanupList
	options := []client.ListOption{client.UnsafeDisableDeepCopy}
	if name != "" {
		options = append(options, client.MatchingFields{NodeNameField: name})
	}
	_ = c.api.List(context.Background(), &list, options...) // A synced informer does not fail.
	return list.Items
}

// Seen follows the informer, and lets go of our own copy of a record once that has caught up with it.
func (c *RecordCache) Seen(record *v1alpha1.NodeCleanup, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if own := c.written[record.Name].record; deleted && (own == nil || own.UID == record.UID) {
		delete(c.written, record.Name)
	}
	c.freshest(record.Name)
}

// CreateRecord implements engine.Writer.
func (c *RecordCache) CreateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.write(record, record, func() error { return c.api.Create(ctx, record) })
}

// UpdateRecord implements engine.Writer.
func (c *RecordCache) UpdateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.write(record, record, func() error { return c.api.Update(ctx, record) })
}

// UpdateStatus implements engine.Writer.
func (c *RecordCache) UpdateStatus(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.write(record, record, func() error { return c.api.Status().Update(ctx, record) })
}

// DeleteRecord implements engine.Writer.
func (c *RecordCache) DeleteRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	unchanged := client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion}
	return c.write(record, nil, func() error { return client.IgnoreNotFound(c.api.Delete(ctx, record, unchanged)) })
}

func (c *RecordCache) write(record, after *v1alpha1.NodeCleanup, send func() error) error {
	if after != nil {
		// The reply is decoded into it, and it shares its slices with the informer's.
		*after = *after.DeepCopy()
	}
	name, overwritten := record.Name, record.ResourceVersion
	err := send()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		// After a failure only the informer is to be believed.
		delete(c.written, name)
		return fmt.Errorf("writing the record of %s: %w", record.Spec.NodeName, err)
	}
	if after != nil {
		after.ManagedFields = nil
	}
	c.written[name] = ownWrite{after, append(c.written[name].overwritten, overwritten)}
	// The watch may have been quicker than the reply.
	c.freshest(name)
	return nil
}
