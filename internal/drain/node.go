// Package drain holds the writes that take a Node out of the cluster, and their undoing.
package drain

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Mark gives the Node exactly those marks of ours, in one write, provided that it is still as it was read.
// It returns the Node as it then is.
func Mark(ctx context.Context, clientset kubernetes.Interface, node *corev1.Node, want nodes.Marks) (*corev1.Node, error) {
	before := &corev1.Node{ObjectMeta: metav1.ObjectMeta{ResourceVersion: node.ResourceVersion, Annotations: node.Annotations}, Spec: node.Spec}
	after := before.DeepCopy()
	if nodes.SetMarks(after, want); equality.Semantic.DeepEqual(before, after) {
		return node, nil
	}
	patch, err := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}).Data(after)
	if err != nil {
		return nil, err
	}
	patched, err := clientset.CoreV1().Nodes().Patch(ctx, node.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("changing the cordon and taints of %s: %w", node.Name, err)
	}
	return patched, nil
}

// Delete deletes the Node, provided that it is still as it was read.
func Delete(ctx context.Context, clientset kubernetes.Interface, node *nodes.Node) error {
	unchanged := &metav1.Preconditions{UID: &node.UID, ResourceVersion: &node.ResourceVersion}
	if err := clientset.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{Preconditions: unchanged}); err != nil {
		return fmt.Errorf("deleting the Node %s: %w", node.Name, err)
	}
	return nil
}
