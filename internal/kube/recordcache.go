package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// NodeNameField selects the records of one name.
	NodeNameField = "spec.nodeName"
	// pruneInterval is the least time between two searches for records that have grown old enough for an outline.
	pruneInterval = time.Hour
)

// RecordCache writes records, and reads them from a Watch without ever lagging behind those writes.
// The cache holds no manifests, which are most of a record's size, and only an outline of a record that just waits to expire.
type RecordCache struct {
	// OnRecordChange, if set, is called after each change that the Watch reports. old is nil for a new record, and current for a deleted one.
	OnRecordChange func(old, current *v1alpha1.NodeCleanup)

	api   *Client
	nodes *nodes.Cache
	now   func() time.Time

	mu      sync.Mutex
	watched map[string]*cachedRecord
	// byNode holds the names of the watched records of each Node name.
	byNode   map[string][]string
	written  map[string]ownWrite
	prunedAt time.Time
}

// ownWrite stands in for the Watch for as long as that shows one of the overwritten versions. Its record is nil after a delete.
type ownWrite struct {
	record      *cachedRecord
	overwritten []string
}

func newRecordCache(api *Client, nodeCache *nodes.Cache, now func() time.Time) *RecordCache {
	return &RecordCache{
		api:     api,
		nodes:   nodeCache,
		now:     now,
		watched: map[string]*cachedRecord{},
		byNode:  map[string][]string{},
		written: map[string]ownWrite{},
	}
}

// Record implements engine.Cache.
// If the stored manifest is the Node's present one, the record borrows that, so that it does not seem to need a write.
func (c *RecordCache) Record(key nodes.Key) *v1alpha1.NodeCleanup {
	c.mu.Lock()
	cached := c.freshest(v1alpha1.RecordName(key.Name, key.UID))
	c.mu.Unlock()
	if cached == nil || cached.active == nil {
		return cached.record()
	}
	node := c.nodes.Node(key.Name)
	if node == nil || sha256.Sum256(node.Manifest) != cached.active.manifestDigest {
		return cached.record()
	}
	whole := cached.active.NodeCleanup
	whole.Status.Manifest = &runtime.RawExtension{Raw: node.Manifest}
	return &whole
}

// Departed implements engine.Cache.
func (c *RecordCache) Departed(key nodes.Key) *nodes.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	cached := c.freshest(v1alpha1.RecordName(key.Name, key.UID))
	if cached == nil || cached.active == nil {
		return nil
	}
	return cached.active.departed
}

// freshest also lets go of our own copy of a record, once the Watch has caught up with it.
func (c *RecordCache) freshest(name string) *cachedRecord {
	watched := c.watched[name]
	version := ""
	if watched != nil {
		version = watched.version
	}
	own := c.written[name]
	if slices.Contains(own.overwritten, version) {
		return own.record
	}
	delete(c.written, name)
	return watched
}

// Records implements engine.Cache.
func (c *RecordCache) Records(name string) []v1alpha1.NodeCleanup {
	c.mu.Lock()
	defer c.mu.Unlock()
	if name != "" {
		var records []v1alpha1.NodeCleanup
		for _, recordName := range c.byNode[name] {
			records = append(records, *c.watched[recordName].record())
		}
		return records
	}
	records := make([]v1alpha1.NodeCleanup, 0, len(c.watched))
	for _, cached := range c.watched {
		records = append(records, *cached.record())
	}
	return records
}

// ActiveRecords returns all records but those that only wait to expire.
func (c *RecordCache) ActiveRecords() []v1alpha1.NodeCleanup {
	c.mu.Lock()
	defer c.mu.Unlock()
	count := 0
	for _, cached := range c.watched {
		if cached.active != nil {
			count++
		}
	}
	records := make([]v1alpha1.NodeCleanup, 0, count)
	for _, cached := range c.watched {
		if cached.active != nil {
			records = append(records, cached.active.NodeCleanup)
		}
	}
	return records
}

// EachRecord implements engine.Cache.
func (c *RecordCache) EachRecord() iter.Seq[*v1alpha1.NodeCleanup] {
	return func(yield func(*v1alpha1.NodeCleanup) bool) {
		c.mu.Lock()
		all := slices.Collect(maps.Values(c.watched))
		c.mu.Unlock()
		for _, cached := range all {
			if !yield(cached.record()) {
				return
			}
		}
	}
}

// CreateRecord implements engine.Writer.
func (c *RecordCache) CreateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.write(record, record, func() error { return c.api.Client.Create(ctx, record) })
}

// UpdateRecord implements engine.Writer. The API server ignores the status, so the manifest is safe.
func (c *RecordCache) UpdateRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	return c.write(record, record, func() error { return c.api.Client.Update(ctx, record) })
}

// UpdateStatus implements engine.Writer. A status that has no manifest keeps the one that is stored.
func (c *RecordCache) UpdateStatus(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	if record.Status.Reason == v1alpha1.ReasonUnreadable || isOutline(record) {
		return fmt.Errorf("the record %s is known only in part, and is not overwritten", record.Name)
	}
	if record.Status.Manifest == nil {
		// If this reads a later version than the record's, the write is refused as a conflict.
		stored, err := c.api.ReadRecord(ctx, nodes.KeyOf(record))
		if err != nil {
			return err
		}
		record.Status.Manifest = stored.Status.Manifest
	}
	return c.write(record, record, func() error { return c.api.Client.Status().Update(ctx, record) })
}

// DeleteRecord implements engine.Writer.
func (c *RecordCache) DeleteRecord(ctx context.Context, record *v1alpha1.NodeCleanup) error {
	unchanged := client.Preconditions{UID: &record.UID, ResourceVersion: &record.ResourceVersion}
	return c.write(record, nil, func() error { return client.IgnoreNotFound(c.api.Client.Delete(ctx, record, unchanged)) })
}

// write calls send, and keeps the outcome until the Watch shows it. after is where send leaves the reply, and is nil for a delete.
func (c *RecordCache) write(record, after *v1alpha1.NodeCleanup, send func() error) error {
	if after != nil {
		// The record shares its slices with the cache's copy, which decoding the reply would overwrite.
		*after = *after.DeepCopy()
	}
	name := record.Name
	overwritten := record.ResourceVersion
	err := send()
	var cached *cachedRecord
	if err == nil && after != nil {
		after.ManagedFields = nil
		cached = newCachedRecord(after, c.now())
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		// After a failure only the Watch is to be believed.
		delete(c.written, name)
		return fmt.Errorf("writing the record of %s: %w", record.Spec.NodeName, err)
	}
	earlier := c.written[name]
	c.written[name] = ownWrite{record: cached, overwritten: append(earlier.overwritten, overwritten)}
	// The Watch may have been quicker than the reply.
	c.freshest(name)
	return nil
}

// set follows the Watch. current is nil for a record that was deleted.
func (c *RecordCache) set(name string, current *cachedRecord) {
	c.mu.Lock()
	old := c.watched[name]
	if old != nil {
		c.forget(old)
	}
	if current != nil {
		c.watched[name] = current
		c.byNode[current.key.Name] = append(c.byNode[current.key.Name], name)
	} else {
		// Our own copy goes too, unless we have since created another record of that name.
		own := c.written[name].record
		if own == nil || own.uid == old.uid {
			delete(c.written, name)
		}
	}
	c.freshest(name)
	c.prune()
	c.mu.Unlock()

	if c.OnRecordChange != nil {
		c.OnRecordChange(old.record(), current.record())
	}
}

func (c *RecordCache) forget(record *cachedRecord) {
	delete(c.watched, record.name)
	nodeName := record.key.Name
	c.byNode[nodeName] = slices.DeleteFunc(c.byNode[nodeName], func(name string) bool { return name == record.name })
	if len(c.byNode[nodeName]) == 0 {
		delete(c.byNode, nodeName)
	}
}

func (c *RecordCache) prune() {
	now := c.now()
	if now.Sub(c.prunedAt) < pruneInterval {
		return
	}
	c.prunedAt = now
	for name, cached := range c.watched {
		if cached.active != nil && lifecycle.OnlyAwaitsExpiry(&cached.active.Status, now) {
			c.watched[name] = newCachedRecord(cached.record(), now)
		}
	}
}
