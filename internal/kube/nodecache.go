package kube

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// NodeCache is the store of a Node reflector.
type NodeCache struct {
	nodes.Cache
	// Synced is closed once the first list is in.
	Synced   chan struct{}
	syncOnce sync.Once
	now      func() time.Time
}

// NewNodeCache returns an empty NodeCache.
func NewNodeCache(now func() time.Time) *NodeCache {
	return &NodeCache{Cache: nodes.Cache{Clock: now}, now: now, Synced: make(chan struct{})}
}

// summary lets a reflector hold a summary while it reads a list.
type summary struct{ node *nodes.Node }

func (s summary) GetObjectMeta() metav1.Object { return &metav1.ObjectMeta{Name: s.node.Name} }

func (s summary) DeepCopyObject() runtime.Object { return s }

func (summary) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

func summarise(object any) *nodes.Node {
	if s, ok := object.(summary); ok {
		return s.node
	}
	return nodes.From(object.(*corev1.Node))
}

// Transformer implements cache.TransformingStore.
func (c *NodeCache) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return summary{summarise(object)}, nil }
}

// Add implements cache.ReflectorStore.
func (c *NodeCache) Add(object any) error { return c.Update(object) }

// Update implements cache.ReflectorStore.
func (c *NodeCache) Update(object any) error {
	c.Put(summarise(object))
	return nil
}

// Delete implements cache.ReflectorStore.
func (c *NodeCache) Delete(object any) error {
	last := summarise(object)
	node, isWhole := object.(*corev1.Node)
	if isWhole && last.Manifest == nil {
		// The deletion event is the last chance to keep what a restore of a Ready Node needs.
		last.Manifest = nodes.Manifest(node)
	}
	c.Remove(last)
	return nil
}

// Replace implements cache.ReflectorStore.
func (c *NodeCache) Replace(objects []any, _ string) error {
	listed := make(map[string]bool, len(objects))
	for _, object := range objects {
		node := summarise(object)
		listed[node.Name] = true
		c.Put(node)
	}
	for _, node := range c.Nodes() {
		if !listed[node.Name] {
			c.Remove(node.Unseen())
		}
	}
	c.syncOnce.Do(func() { close(c.Synced) })
	return nil
}

// Resync implements cache.ReflectorStore.
func (c *NodeCache) Resync() error { return nil }
