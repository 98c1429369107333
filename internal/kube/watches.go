package kube

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// setUpWatches gives each cache its Watch.
func (c *Cluster) setUpWatches() {
	policiesChanged := func() { c.OnPoliciesChange() }
	c.policies = newObjectCache(policyEdited, policiesChanged)
	anyEdit := func(_, _ *corev1.Secret) bool { return true }
	c.secrets = newObjectCache(anyEdit, policiesChanged)

	// The typed client speaks protobuf, which decodes several times faster than JSON.
	nodeAPI := c.Clientset.CoreV1().Nodes()
	secretAPI := c.Clientset.CoreV1().Secrets(c.Namespace)
	records := recordStore{c.RecordCache}
	c.policyWatch = &Watch{
		what:    "policies",
		example: &storedPolicy{},
		store:   c.policies,
		open:    c.stored.watchPolicies,
		list:    listInPages(c.stored.listPolicies, func(p *storedPolicy) runtime.Object { return p.DeepCopyObject() }),
	}
	c.watches = []*Watch{
		{
			what:    "Nodes",
			example: &corev1.Node{},
			store:   c.seen,
			open:    nodeAPI.Watch,
			list:    listInPages(nodeAPI.List, func(node *corev1.Node) runtime.Object { return summary{nodes.From(node)} }),
		},
		c.policyWatch,
		{
			what:    "records",
			example: &storedRecord{},
			store:   records,
			open:    c.stored.watchRecords,
			list:    listInPages(c.stored.listRecords, func(r *storedRecord) runtime.Object { return records.shrink(r) }),
		},
		{
			what:    "Secrets",
			example: &corev1.Secret{},
			store:   c.secrets,
			open:    secretAPI.Watch,
			list:    listInPages(secretAPI.List, (*corev1.Secret).DeepCopyObject),
		},
	}
	for _, w := range c.watches {
		w.Synced = make(chan struct{})
		w.onChange = func(failure error) { c.OnWatchChange(w.what, failure) }
	}
	c.leaseWatch = c.newLeaseWatch()
	c.leaseWatch.Synced = make(chan struct{})
}

// policyEdited skips the operator's own status writes.
func policyEdited(old, current *storedPolicy) bool {
	if old.UID != current.UID || old.Generation != current.Generation {
		return true
	}
	return !maps.Equal(old.Annotations, current.Annotations)
}

// StartWatches fills the caches, and keeps them up to date until the context ends. It returns once they are filled, or with the context's error.
func (c *Cluster) StartWatches(ctx context.Context) error {
	for _, w := range c.watches {
		go w.run(ctx)
	}
	leasesFailed, leaseWatchFails := context.WithCancel(ctx)
	defer leaseWatchFails()
	c.leaseWatch.onChange = func(failure error) {
		leaseWatchFails()
		c.OnLeaseWatchChange(failure)
	}
	go c.leaseWatch.run(ctx)
	select {
	case <-c.leaseWatch.Synced:
	case <-leasesFailed.Done():
	}

	for _, w := range c.watches {
		select {
		case <-w.Synced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// IsCurrent implements engine.Cache.
func (c *Cluster) IsCurrent() bool {
	for _, w := range c.watches {
		if !w.IsCurrent() {
			return false
		}
	}
	return true
}

// WatchFailure returns why the first of the failing watches fails, or nil. A watch that has not been started is not failing.
func (c *Cluster) WatchFailure() error {
	for _, w := range c.watches {
		if failure := w.Failure(); failure != nil {
			return failure
		}
	}
	return nil
}

// CachedPolicies returns all policies. They must not be changed.
func (c *Cluster) CachedPolicies() []v1alpha1.NodeCleanupPolicy {
	var all []v1alpha1.NodeCleanupPolicy
	for _, object := range c.policies.List() {
		all = append(all, object.(*storedPolicy).NodeCleanupPolicy)
	}
	return all
}

// CachedSecret returns a copy of a Secret of the operator's namespace.
func (c *Cluster) CachedSecret(_ context.Context, name string) (*corev1.Secret, error) {
	secret, found := c.secrets.named(name)
	if !found {
		return nil, fmt.Errorf("the namespace %s has no Secret %q", c.Namespace, name)
	}
	return secret.DeepCopy(), nil
}

// LatestPolicy returns a copy of a policy, or nil. While the watch of the policies is failing it tries a direct read,
// since a status write that rests on an old version is refused.
func (c *Cluster) LatestPolicy(ctx context.Context, name string) *v1alpha1.NodeCleanupPolicy {
	if c.policyWatch.Failure() != nil {
		list, err := c.stored.listPolicies(ctx, named(name))
		if err == nil {
			if len(list.Items) == 0 {
				return nil
			}
			return &list.Items[0].NodeCleanupPolicy
		}
	}
	cached, found := c.policies.named(name)
	if !found {
		return nil
	}
	return cached.DeepCopy()
}

// UpdatePolicyStatus writes a policy's status, even if the policy cannot be read.
func (c *Cluster) UpdatePolicyStatus(ctx context.Context, object *v1alpha1.NodeCleanupPolicy) error {
	sent := &storedPolicy{*object.DeepCopy()}
	policy.MarkReadable(&sent.NodeCleanupPolicy)
	return c.stored.Status().Update(ctx, sent)
}

// named selects one object, as the operator may list its own kinds but not get them.
func named(name string) metav1.ListOptions {
	return metav1.SingleObject(metav1.ObjectMeta{Name: name})
}
