package kube

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

const (
	pageSize = 250
	// maxLeaseGets is where one list becomes cheaper than a read for each Lease.
	maxLeaseGets = 20
)

// Each visits every item of a list, one page at a time, so that a large list is never in memory whole.
func Each[Item any, List runtime.Object](
	ctx context.Context,
	list func(context.Context, metav1.ListOptions) (List, error),
	options metav1.ListOptions,
	visit func(*Item),
) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return list(ctx, options)
	})
	pages.PageSize = pageSize
	pages.PageBufferSize = 0
	return pages.EachListItem(ctx, options, func(item runtime.Object) error {
		visit(any(item).(*Item))
		return nil
	})
}

// ReadLeases is a nodes.LeaseReader.
func (c *Client) ReadLeases(ctx context.Context, names []string) (map[string]nodes.Lease, error) {
	api := c.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease)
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
