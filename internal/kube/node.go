package kube

import (
	"context"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Mark gives the Node exactly those marks of ours, in one write, provided that it is still as it was read.
// The result is the Node after the write.
func (c *Client) Mark(ctx context.Context, node *nodes.Node, want nodes.Marks) (*nodes.Node, error) {
	marked := node.Marked(want)
	if marked == node {
		return node, nil
	}
	annotations := map[string]any{v1alpha1.AnnotationCordoned: nil}
	if marked.Marks.Cordon {
		annotations[v1alpha1.AnnotationCordoned] = "true"
	}
	patch, _ := json.Marshal(map[string]any{ // API types always encode.
		"metadata": map[string]any{"resourceVersion": node.ResourceVersion, "annotations": annotations},
		"spec":     map[string]any{"unschedulable": marked.Cordoned, "taints": marked.Taints},
	})
	patched, err := c.Clientset.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("changing the cordon and taints of %s: %w", node.Name, err)
	}
	return c.summarise(patched), nil
}

// Delete deletes the Node, provided that it is still as it was read.
func (c *Client) Delete(ctx context.Context, node *nodes.Node) error {
	unchanged := &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion}
	if err := c.Clientset.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return fmt.Errorf("deleting the Node %s: %w", node.Name, err)
	}
	return nil
}
