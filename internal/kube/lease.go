package kube

import (
	"context"
	"encoding/json"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/util/retry"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// maxLeaseGets is where one list becomes cheaper than a read for each Lease.
const maxLeaseGets = 20

func (c *Client) nodeLeases() coordinationclient.LeaseInterface {
	return c.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease)
}

// ReadLeases is a nodes.LeaseReader.
func (c *Client) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	api := c.nodeLeases()
	leases := make(map[string]nodes.Lease, len(names))
	if len(names) > maxLeaseGets {
		err := Each(ctx, api.List, metav1.ListOptions{}, func(lease *coordinationv1.Lease) {
			leases[lease.Name] = nodes.LeaseFrom(lease)
		})
		return leases, err
	}
	for _, name := range names {
		lease, err := api.Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("reading the Lease of %s: %w", name, err)
		}
		leases[name] = nodes.LeaseFrom(lease)
	}
	return leases, nil
}

// KeptLeaseKeys returns the Nodes for which a Lease is kept.
func (c *Client) KeptLeaseKeys(ctx context.Context) ([]nodes.Key, error) {
	var keys []nodes.Key
	err := Each(ctx, c.nodeLeases().List, metav1.ListOptions{LabelSelector: v1alpha1.LabelKeptFor}, func(lease *coordinationv1.Lease) {
		keys = append(keys, nodes.Key{Name: lease.Name, UID: nodes.LeaseFrom(lease).KeptFor})
	})
	if err != nil {
		return nil, fmt.Errorf("listing the kept Leases: %w", err)
	}
	return keys, nil
}

// KeepLease implements engine.Writer. The Node stays an owner for as long as it exists, so that the loss of the record cannot take its Lease away.
func (c *Client) KeepLease(ctx context.Context, record *v1alpha1.NodeCleanup, node *nodes.Node, last nodes.Lease) (nodes.Lease, error) {
	name := record.Spec.NodeName
	kept := metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{v1alpha1.LabelKeptFor: string(record.Spec.NodeUID)},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "NodeCleanup", Name: record.Name, UID: record.UID}},
	}
	if node != nil {
		kept.OwnerReferences = append(kept.OwnerReferences, ownerReferenceTo(node))
	}

	var lease *coordinationv1.Lease
	var err error
	if last.Exists {
		lease, err = c.patchLease(ctx, name, map[string]any{"labels": kept.Labels, "ownerReferences": kept.OwnerReferences})
	} else {
		// With no renewTime, the Lease is no sign of life.
		spec := coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(nodes.DefaultLeaseDuration.Seconds()))}
		lease, err = c.nodeLeases().Create(ctx, &coordinationv1.Lease{ObjectMeta: kept, Spec: spec}, metav1.CreateOptions{})
	}
	if err != nil {
		return nodes.Lease{}, fmt.Errorf("keeping the Lease of %s: %w", name, err)
	}
	return nodes.LeaseFrom(lease), nil
}

// HandBackLease implements engine.Writer. A kubelet never takes its Lease back by itself.
func (c *Client) HandBackLease(ctx context.Context, keptFor types.UID, node *nodes.Node) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease, err := c.nodeLeases().Get(ctx, node.Name, metav1.GetOptions{})
		if err != nil || nodes.LeaseFrom(lease).KeptFor != keptFor {
			return err
		}
		_, err = c.patchLease(ctx, node.Name, map[string]any{
			"resourceVersion": lease.ResourceVersion,
			"labels":          map[string]any{v1alpha1.LabelKeptFor: nil},
			"ownerReferences": []metav1.OwnerReference{ownerReferenceTo(node)},
		})
		return err
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("handing the Lease of %s back: %w", node.Name, err)
	}
	return nil
}

func (c *Client) patchLease(ctx context.Context, name string, metadata map[string]any) (*coordinationv1.Lease, error) {
	patch, _ := json.Marshal(map[string]any{"metadata": metadata}) // API types always encode.
	return c.nodeLeases().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
}

func ownerReferenceTo(node *nodes.Node) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}
}
