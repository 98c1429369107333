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

// Facts are all that the cluster knows of a name.
type Facts struct {
	Now time.Time
	// Node is nil if there is none.
	Node *nodes.Node
	// History holds the records of all Nodes that have had the name.
	History  []v1alpha1.NodeCleanup
	Policies []v1alpha1.NodeCleanupPolicy
	Operator kube.Operator
	Events   []corev1.Event

	// The rest is read only if the Node exists, and each is nil if the user may not read it.
	Cluster []*nodes.Node
	Memory  *existence.Memory
	// Workload is read for a Ready Node, and all Records for a NotReady one, whose time depends on the others.
	Workload *lifecycle.Workload
	Records  []v1alpha1.NodeCleanup
}

func (f *Facts) read(ctx context.Context, c *kube.Client, name string) error {
	var err error
	f.History, err = c.History(ctx, name)
	if errors.Is(err, kube.ErrNotInstalled) {
		return fmt.Errorf("%w; to see what it would do, run: kubectl node-cleanup plan", err)
	}
	if err != nil {
		return err
	}
	f.Node, err = c.ReadNode(ctx, name)
	if err != nil {
		return err
	}
	if f.Node == nil && len(f.History) == 0 {
		return fmt.Errorf("there is no Node named %s, and no record of one; to list the records, run: kubectl get nc", name)
	}

	f.Policies, err = c.ListPolicies(ctx)
	if err != nil {
		return err
	}
	f.Operator, err = c.Operator(ctx)
	if err != nil {
		return err
	}
	f.Events, err = c.NodeEvents(ctx, "involvedObject.name", name)
	if ignoreForbidden(err) != nil {
		return fmt.Errorf("listing the events: %w", err)
	}
	if f.Node == nil {
		return nil
	}
	return f.readAroundNode(ctx, c)
}

// readAroundNode leaves out what the user may not read.
func (f *Facts) readAroundNode(ctx context.Context, c *kube.Client) error {
	err := f.readNodesAndMemory(ctx, c)
	if ignoreForbidden(err) != nil {
		return err
	}
	if f.Node.IsReady() {
		f.Workload, err = c.Workload(ctx, f.Node)
	} else {
		f.Records, err = c.ListRecords(ctx)
	}
	return ignoreForbidden(err)
}

func (f *Facts) readNodesAndMemory(ctx context.Context, c *kube.Client) error {
	var err error
	f.Cluster, err = c.ListNodes(ctx)
	if err != nil {
		return err
	}
	f.Memory, err = c.ReadMemory(ctx, f.Operator.Namespace)
	return err
}

func ignoreForbidden(err error) error {
	if apierrors.IsForbidden(err) {
		return nil
	}
	return err
}

// policyObject returns the stored policy of that name, or nil.
func (f Facts) policyObject(name string) *v1alpha1.NodeCleanupPolicy {
	for i := range f.Policies {
		if f.Policies[i].Name == name {
			return &f.Policies[i]
		}
	}
	return nil
}
