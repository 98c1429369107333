package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	// NodeNameField selects the records of one name.
	NodeNameField = "spec.nodeName"
	// pruneEvery is the least time between two searches for deleted Nodes that are no longer followed.
	pruneEvery = time.Hour
)

// RecordCache writes records, and reads them from a Watch without ever lagging behind those writes.
// It holds no manifests, which are most of a record's size.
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

// cachedRecord is a record without its manifest.
type cachedRecord struct {
	v1alpha1.NodeCleanup
	// manifestDigest tells whether a Node's manifest is the one that is stored.
	manifestDigest [sha256.Size]byte
	// departed sums up the manifest, for as long as the deleted Node's machine is looked for. The cache's lock guards it.
	departed *nodes.Node
}

// ownWrite stands in for the Watch for as long as that shows one of the overwritten versions. Its record is nil after a delete.
type ownWrite struct {
	record      *cachedRecord
	overwritten []string
}

func newRecordCache(api *Client, nodeCache *nodes.Cache, now func() time.Time) *RecordCache {
	return &RecordCache{
		api: api, nodes: nodeCache, now: now,
		watched: map[string]*cachedRecord{}, byNode: map[string][]string{}, written: map[string]ownWrite{},
	}
}

func (c *RecordCache) shrink(record *v1alpha1.NodeCleanup) *cachedRecord {
	cached := &cachedRecord{NodeCleanup: *record}
	cached.ManagedFields = nil
	cached.Status.Manifest = nil
	if record.Status.Manifest != nil {
		cached.manifestDigest = sha256.Sum256(record.Status.Manifest.Raw)
	}
	if lifecycle.MayBeFollowed(&record.Status, c.now()) {
		cached.departed = nodes.Recorded(record)
	}
	if cached.departed != nil {
		cached.departed.Manifest = nil
	}
	return cached
}

// Record implements engine.Cache. If the stored manifest is the Node's present one, the record borrows that, so that it does not seem to need a write.
func (c *RecordCache) Record(key nodes.Key) *v1alpha1.NodeCleanup {
	c.mu.Lock()
	cached := c.freshest(v1alpha1.RecordName(key.Name, key.UID))
	c.mu.Unlock()
	if cached == nil {
		return nil
	}
	node := c.nodes.Node(key.Name)
	if node == nil || sha256.Sum256(node.Manifest) != cached.manifestDigest {
		return &cached.NodeCleanup
	}
	whole := cached.NodeCleanup
	whole.Status.Manifest = &runtime.RawExtension{Raw: node.Manifest}
	return &whole
}

// Departed implements engine.Cache.
func (c *RecordCache) Departed(key nodes.Key) *nodes.Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached := c.freshest(v1alpha1.RecordName(key.Name, key.UID)); cached != nil {
		return cached.departed
	}
	return nil
}

// freshest also lets go of our own copy of a record, once the Watch has caught up with it.
func (c *RecordCache) freshest(name string) *cachedRecord {
	watched := c.watched[name]
	version := ""
	if watched != nil {
		version = watched.ResourceVersion
	}
	if own := c.written[name]; slices.Contains(own.overwritten, version) {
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
			records = append(records, c.watched[recordName].NodeCleanup)
		}
		return records
	}
	records := make([]v1alpha1.NodeCleanup, 0, len(c.watched))
	for _, cached := range c.watched {
		records = append(records, cached.NodeCleanup)
	}
	return records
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
	if record.Status.Reason == v1alpha1.ReasonUnreadable {
		return fmt.Errorf("the record %s cannot be read, and is not overwritten", record.Name)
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

func (c *RecordCache) write(record, after *v1alpha1.NodeCleanup, send func() error) error {
	if after != nil {
		// The reply is decoded into it, and it shares its slices with the cache's.
		*after = *after.DeepCopy()
	}
	name := record.Name
	overwritten := record.ResourceVersion
	err := send()
	var cached *cachedRecord
	if err == nil && after != nil {
		after.ManagedFields = nil
		cached = c.shrink(after)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		// After a failure only the Watch is to be believed.
		delete(c.written, name)
		return fmt.Errorf("writing the record of %s: %w", record.Spec.NodeName, err)
	}
	versions := append(c.written[name].overwritten, overwritten)
	c.written[name] = ownWrite{cached, versions}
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
		c.byNode[current.Spec.NodeName] = append(c.byNode[current.Spec.NodeName], name)
	} else if own := c.written[name].record; own == nil || own.UID == old.UID {
		delete(c.written, name)
	}
	c.freshest(name)
	c.pruneDeparted()
	c.mu.Unlock()

	if c.OnRecordChange != nil {
		c.OnRecordChange(old.record(), current.record())
	}
}

func (r *cachedRecord) record() *v1alpha1.NodeCleanup {
	if r == nil {
		return nil
	}
	return &r.NodeCleanup
}

func (c *RecordCache) forget(record *cachedRecord) {
	delete(c.watched, record.Name)
	nodeName := record.Spec.NodeName
	c.byNode[nodeName] = slices.DeleteFunc(c.byNode[nodeName], func(name string) bool { return name == record.Name })
	if len(c.byNode[nodeName]) == 0 {
		delete(c.byNode, nodeName)
	}
}

func (c *RecordCache) pruneDeparted() {
	now := c.now()
	if now.Sub(c.prunedAt) < pruneEvery {
		return
	}
	c.prunedAt = now
	for _, cached := range c.watched {
		if !lifecycle.MayBeFollowed(&cached.Status, now) {
			cached.departed = nil
		}
	}
}

// recordStore is the RecordCache as its Watch sees it.
type recordStore struct{ cache *RecordCache }

func (s recordStore) shrink(object any) *cachedRecord {
	if cached, ok := object.(*cachedRecord); ok {
		return cached
	}
	return s.cache.shrink(&object.(*storedRecord).NodeCleanup)
}

func (s recordStore) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.shrink(object), nil }
}

func (s recordStore) Add(object any) error { return s.Update(object) }

func (s recordStore) Update(object any) error {
	record := s.shrink(object)
	s.cache.set(record.Name, record)
	return nil
}

func (s recordStore) Delete(object any) error {
	name := object.(client.Object).GetName()
	s.cache.mu.Lock()
	known := s.cache.watched[name] != nil
	s.cache.mu.Unlock()
	if known {
		s.cache.set(name, nil)
	}
	return nil
}

func (s recordStore) Replace(objects []any, _ string) error {
	listed := make(map[string]bool, len(objects))
	for _, object := range objects {
		record := s.shrink(object)
		listed[record.Name] = true
		s.cache.set(record.Name, record)
	}
	var gone []string
	s.cache.mu.Lock()
	for name := range s.cache.watched {
		if !listed[name] {
			gone = append(gone, name)
		}
	}
	s.cache.mu.Unlock()
	for _, name := range gone {
		s.cache.set(name, nil)
	}
	return nil
}

func (recordStore) Resync() error { return nil }
