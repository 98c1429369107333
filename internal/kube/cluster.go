package kube

import (
	"context"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A drain and its holds may rest on rights and volumes that were read this long ago.
const (
	rightsLast  = 5 * time.Second
	volumesLast = 2 * time.Second
)

// Cluster is the engine.Cluster of the operator.
type Cluster struct {
	*Client
	*nodes.Cache
	*RecordCache
	Watch               *NodeCache
	Memory              *MemoryStore
	ToDelete, ToRestore *OwnRights
}

// NewCluster makes no call. cached reads records from an informer that has NodeNameField as an index.
func NewCluster(config *rest.Config, cached client.Client, namespace string, now func() time.Time) (*Cluster, error) {
	c, err := Connect(config)
	if err != nil {
		return nil, err
	}
	c.Namespace, c.VolumesLast, c.seen = namespace, volumesLast, NewNodeCache(now)
	return &Cluster{
		Client: c, Cache: &c.seen.Cache, Watch: c.seen, RecordCache: &RecordCache{api: cached, written: map[string]ownWrite{}},
		Memory:   &MemoryStore{Clientset: c.Clientset, Namespace: namespace, Memory: &existence.Memory{}},
		ToDelete: &OwnRights{Client: c, Rights: RightsToDelete()}, ToRestore: &OwnRights{Client: c, Rights: RightsToRestore()},
	}, nil
}

// MissingRights implements engine.Reader.
func (c *Cluster) MissingRights(ctx context.Context) ([]string, error) {
	return c.ToDelete.Missing(ctx, rightsLast)
}

// SaveMemory implements engine.Writer.
func (c *Cluster) SaveMemory(ctx context.Context) error { return c.Memory.Save(ctx) }
