package kube

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Restore creates a deleted Node again, unless it would clash with another. A clash, like the lack of the right, is a lifecycle.Refusal.
func (c *Client) Restore(ctx context.Context, node *corev1.Node) (*nodes.Node, error) {
	var clash error
	err := Each(ctx, c.Clientset.CoreV1().Nodes().List, metav1.ListOptions{}, func(other *corev1.Node) {
		if clash == nil {
			clash = clashes(node, other)
		}
	})
	if err != nil || clash != nil {
		return nil, errors.Join(err, clash)
	}
	created, err := c.Clientset.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	switch {
	case lacksRightToCreateNodes(err):
		return nil, lifecycle.Refuse("creating Nodes is not allowed; for the operator, turn on the restore component or chart value, "+
			"or else as an administrator run: kubectl node-cleanup restore %s", node.Name)
	case apierrors.IsAlreadyExists(err):
		return nil, nameTaken(node.Name)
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

func nameTaken(name string) error {
	return lifecycle.Refuse("a Node named %s exists, and is never overwritten; to see where it stands, run: kubectl node-cleanup explain %[1]s", name)
}

// clashes returns a refusal if the other Node has the name or a pod CIDR of the one to be restored.
func clashes(node, other *corev1.Node) error {
	if node.Name == other.Name {
		return nameTaken(node.Name)
	}
	for _, ours := range podCIDRs(node) {
		for _, theirs := range podCIDRs(other) {
			if ours.Overlaps(theirs) {
				return lifecycle.Refuse("the Node %s now holds the pod CIDR %s; "+
					"reboot the machine, so that its pods give up their addresses and it registers a new Node", other.Name, theirs)
			}
		}
	}
	return nil
}

func podCIDRs(node *corev1.Node) []netip.Prefix {
	var prefixes []netip.Prefix
	for _, cidr := range append([]string{node.Spec.PodCIDR}, node.Spec.PodCIDRs...) {
		if prefix, err := netip.ParsePrefix(cidr); err == nil {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}
