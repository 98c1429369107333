package offline

import (
	"context"
	"iter"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A Cluster has no watch that could fail, and holds its records whole.

// IsCurrent implements engine.Cache.
func (*Cluster) IsCurrent() bool { return true }

// Departed implements engine.Cache.
func (c *Cluster) Departed(key nodes.Key) *nodes.Node { return nodes.Recorded(c.Record(key)) }

// ReadRecord implements engine.Reader.
func (c *Cluster) ReadRecord(_ context.Context, key nodes.Key) (*v1alpha1.NodeCleanup, error) {
	return c.Record(key), nil
}

// EachRecord implements engine.Cache.
func (c *Cluster) EachRecord() iter.Seq[*v1alpha1.NodeCleanup] {
	return func(yield func(*v1alpha1.NodeCleanup) bool) {
		for _, each := range c.Records("") {
			if !yield(&each) {
				return
			}
		}
	}
}
