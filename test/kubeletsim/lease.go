package kubeletsim

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

const leaseSeconds = 3

// RenewLease renews the Lease once. The heartbeats do that too, so a test may call it only while the kubelet is silent.
func (k *Kubelet) RenewLease(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		renewed, err := k.tryToRenew(ctx)
		if err != nil {
			k.lease = nil
			return err
		}
		k.lease = renewed
		return nil
	})
}

// tryToRenew changes nothing of a Lease but its time, unless the Lease has no owner.
// Only then does it need the Node, so a kubelet with no Node renews a Lease that has an owner, and creates none.
func (k *Kubelet) tryToRenew(ctx context.Context) (*coordinationv1.Lease, error) {
	lease, err := k.latestLease(ctx)
	if err != nil {
		return nil, err
	}
	lease.Spec.RenewTime = &metav1.MicroTime{Time: k.now()}
	if len(lease.OwnerReferences) == 0 {
		node, err := k.readNode(ctx)
		if err != nil {
			return nil, err
		}
		lease.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	}

	api := k.clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease)
	if lease.ResourceVersion == "" {
		return api.Create(ctx, lease, metav1.CreateOptions{})
	}
	return api.Update(ctx, lease, metav1.UpdateOptions{})
}

// latestLease returns the Lease as the kubelet last wrote it, or else as it is stored, or else a new one.
func (k *Kubelet) latestLease(ctx context.Context) (*coordinationv1.Lease, error) {
	if k.lease != nil {
		return k.lease, nil
	}
	name := k.Node.Name
	stored, err := k.clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return stored, err
	}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, LeaseDurationSeconds: new(int32(leaseSeconds))},
	}, nil
}
