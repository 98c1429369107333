package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Restore creates a deleted Node again. A name that is taken, like the lack of the right, is a lifecycle.Refusal.
func (c *Client) Restore(ctx context.Context, node *corev1.Node) (*nodes.Node, error) {
	created, err := c.Clientset.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	switch {
	case lacksRightToCreateNodes(err):
		return nil, lifecycle.Refuse("creating Nodes is not allowed; apply the operator's RBAC again, "+
			"or else as an administrator run: kubectl node-cleanup restore %s", node.Name)
	case apierrors.IsAlreadyExists(err):
		return nil, lifecycle.RefuseTakenName(node.Name)
	case err != nil:
		return nil, fmt.Errorf("creating the Node %s: %w", node.Name, err)
	}
	return c.summarise(created), nil
}

// lacksRightToCreateNodes tells the authorizer's refusal from an admission policy's, which may say Forbidden too.
// The text of the refusal decides, because a later access review may see a right that was granted in between.
func lacksRightToCreateNodes(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `cannot create resource "nodes"`)
}

// GiveBack implements engine.Writer. Several controllers write to a Node that has just registered, so a conflict is tried again at once.
func (c *Client) GiveBack(ctx context.Context, node *nodes.Node, earlier *corev1.Node) (given []string, _ error) {
	api := c.Clientset.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := api.Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if current.UID != node.UID {
			return apierrors.NewNotFound(corev1.Resource("nodes"), node.Name)
		}
		given = nodes.GiveBack(current, earlier)
		if len(given) == 0 {
			return nil
		}
		patch, _ := json.Marshal(map[string]any{ // API types always encode.
			"metadata": map[string]any{"resourceVersion": current.ResourceVersion, "labels": current.Labels, "annotations": current.Annotations},
			"spec":     map[string]any{"unschedulable": current.Spec.Unschedulable, "taints": current.Spec.Taints},
		})
		_, err = api.Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("giving %s back its labels and taints: %w", node.Name, err)
	}
	return given, nil
}
