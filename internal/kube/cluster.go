package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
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
	*nodes.KeptLeases
	Memory                                            *MemoryStore
	ToDelete, ToKeepLeases, ToRestore, ToDeleteClaims *OwnRights

	// OnPoliciesChange follows an edit of a policy or a Secret, and OnWatchChange a watch that begins or ceases to fail.
	// OnLeaseWatchChange does the latter for the kept Leases. All three must be set before StartWatches.
	OnLeaseWatchChange func(failure error)
	OnPoliciesChange   func()
	OnWatchChange      func(what string, failure error)

	policies    *objectCache[*storedPolicy]
	secrets     *objectCache[*corev1.Secret]
	watches     []*Watch
	policyWatch *Watch
	// leaseWatch is not among the watches. An install may withhold its right, and Nodes are cleaned up without it.
	leaseWatch *Watch
	survey     sharedSurvey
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
		Client:         c,
		Cache:          &c.seen.Cache,
		RecordCache:    newRecordCache(c, &c.seen.Cache, now),
		Memory:         &MemoryStore{Clientset: c.Clientset, Namespace: namespace, Memory: &existence.Memory{}},
		ToDelete:       &OwnRights{Client: c, Rights: RightsToDelete()},
		KeptLeases:     &nodes.KeptLeases{},
		ToKeepLeases:   &OwnRights{Client: c, Rights: RightsToKeepLeases()},
		ToDeleteClaims: &OwnRights{Client: c, Rights: RightsToDeleteClaims()},
		ToRestore:      &OwnRights{Client: c, Rights: RightsToRestore()},
	}
	cluster.setUpWatches()
	return cluster, nil
}

// MissingRights implements engine.Reader.
func (c *Cluster) MissingRights(ctx context.Context) (lifecycle.Access, error) {
	toDelete, err := c.ToDelete.Missing(ctx, rightsTTL)
	if err != nil {
		return lifecycle.Access{}, err
	}
	toKeepLeases, err := c.ToKeepLeases.Missing(ctx, rightsTTL)
	return lifecycle.Access{Missing: toDelete, MissingToKeepLeases: toKeepLeases}, err
}

// SaveMemory implements engine.Writer.
func (c *Cluster) SaveMemory(ctx context.Context) error { return c.Memory.Save(ctx) }
