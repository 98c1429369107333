package explain

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/existence"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// facts are all that the cluster knows of a name.
type facts struct {
	now time.Time
	// node is nil if there is none.
	node     *nodes.Node
	history  []v1alpha1.NodeCleanup
	policies []v1alpha1.NodeCleanupPolicy
	operator kube.Operator
	events   []corev1.Event

	// The rest is read for a Ready Node only, and each is nil if the user may not read it.
	cluster  []*nodes.Node
	memory   *existence.Memory
	workload *lifecycle.Workload
}

func (f *facts) read(ctx context.Context, c *kube.Client, name string) error {
	var err error
	f.history, err = c.History(ctx, name)
	if errors.Is(err, kube.ErrNotInstalled) {
		return fmt.Errorf("%w; to see what it would do, run: kubectl node-cleanup plan", err)
	}
	if err != nil {
		return err
	}
	f.node, err = c.ReadNode(ctx, name)
	if err != nil {
		return err
	}
	if f.node == nil && len(f.history) == 0 {
		return fmt.Errorf("there is no Node named %s, and no record of one; to list the records, run: kubectl get nc", name)
	}

	f.policies, err = c.ListPolicies(ctx)
	if err != nil {
		return err
	}
	f.operator, err = c.Operator(ctx)
	if err != nil {
		return err
	}
	f.events, err = c.NodeEvents(ctx, "involvedObject.name", name)
	if ignoreForbidden(err) != nil {
		return fmt.Errorf("listing the events: %w", err)
	}
	if f.node != nil && f.node.IsReady() {
		return f.readAboutReadyNode(ctx, c)
	}
	return nil
}

// readAboutReadyNode leaves out what the user may not read.
func (f *facts) readAboutReadyNode(ctx context.Context, c *kube.Client) error {
	err := f.readNodesAndMemory(ctx, c)
	if ignoreForbidden(err) != nil {
		return err
	}
	f.workload, err = c.Workload(ctx, f.node)
	return ignoreForbidden(err)
}

func (f *facts) readNodesAndMemory(ctx context.Context, c *kube.Client) error {
	var err error
	f.cluster, err = c.ListNodes(ctx)
	if err != nil {
		return err
	}
	store := &kube.MemoryStore{Clientset: c.Clientset, Namespace: f.operator.Namespace, Memory: &existence.Memory{}}
	if err := store.Load(ctx, kube.Elsewhere{}); err != nil {
		return err
	}
	f.memory = store.Memory
	return nil
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// policyObject returns the stored policy of that name, or nil.
func (f facts) policyObject(name string) *v1alpha1.NodeCleanupPolicy {
	for i := range f.policies {
		if f.policies[i].Name == name {
			return &f.policies[i]
		}
	}
	return nil
}
