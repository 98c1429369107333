package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// A drain and its holds may rest on rights and volumes that were read this long ago.
const (
	rightsTTL  = 5 * time.Second
	volumesTTL = 2 * time.Second
)

// Cluster is the engine.Cluster of the operator.
type Cluster struct {
	*Client
	*nodes.Cache
	*RecordCache
	Memory              *MemoryStore
	ToDelete, ToRestore *OwnRights

	// OnPoliciesChange follows an edit of a policy or a Secret, and OnWatchChange a watch that begins or ceases to fail.
	// Both must be set before StartWatches.
	OnPoliciesChange func()
	OnWatchChange    func(what string, failure error)

	policies    *objectCache[*storedPolicy]
	secrets     *objectCache[*corev1.Secret]
	watches     []*Watch
	policyWatch *Watch
}

// NewCluster makes no call.
func NewCluster(config *rest.Config, namespace string, now func() time.Time) (*Cluster, error) {
	c, err := Connect(config)
	if err != nil {
		return nil, err
	}
	c.Namespace = namespace
	c.VolumesTTL = volumesTTL
	c.seen = NewNodeCache(now)
	cluster := &Cluster{
		Client:      c,
		Cache:       &c.seen.Cache,
		RecordCache: newRecordCache(c, &c.seen.Cache, now),
		Memory:      &MemoryStore{Clientset: c.Clientset, Namespace: namespace, Memory: &existence.Memory{}},
		ToDelete:    &OwnRights{Client: c, Rights: RightsToDelete()},
		ToRestore:   &OwnRights{Client: c, Rights: RightsToRestore()},
	}
	cluster.setUpWatches()
	return cluster, nil
}

// MissingRights implements engine.Reader.
func (c *Cluster) MissingRights(ctx context.Context) ([]string, error) {
	return c.ToDelete.Missing(ctx, rightsTTL)
}

// SaveMemory implements engine.Writer.
func (c *Cluster) SaveMemory(ctx context.Context) error { return c.Memory.Save(ctx) }
