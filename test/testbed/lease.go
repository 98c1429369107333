package testbed

import (
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// Lease reads the Lease of the member's name.
func (m *Member) Lease() (*coordinationv1.Lease, error) {
	return m.Clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(m.t.Context(), m.Name, metav1.GetOptions{})
}

// AwaitLease waits until the Lease of the member's name passes a test, and returns it.
func (m *Member) AwaitLease(what string, passes func(*coordinationv1.Lease) bool) (lease *coordinationv1.Lease) {
	m.t.Helper()
	Eventually(m.t, func() (err error) {
		lease, err = m.Lease()
		if err != nil || passes(lease) {
			return err
		}
		const format = "the Lease of %s is not %s: it has the labels %v and the owners %+v, and was renewed at %v"
		return fmt.Errorf(format, m.Name, what, lease.Labels, lease.OwnerReferences, lease.Spec.RenewTime)
	})
	return lease
}

// AwaitLeaseKept waits until the Lease has the operator's label for the member's Node, and the record among its owners.
func (m *Member) AwaitLeaseKept() *coordinationv1.Lease {
	m.t.Helper()
	return m.AwaitLease("kept", func(lease *coordinationv1.Lease) bool {
		if lease.Labels[v1alpha1.LabelKeptFor] != string(m.Node.UID) {
			return false
		}
		return slices.ContainsFunc(lease.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Name == m.RecordName() })
	})
}

// AwaitLeaseHandedBack waits until the Lease has no label, and no owner but the Node that now has the member's name.
func (m *Member) AwaitLeaseHandedBack() *coordinationv1.Lease {
	m.t.Helper()
	node, err := m.Current()
	Must(m.t, err)
	return m.AwaitLease("its Node's alone", func(lease *coordinationv1.Lease) bool {
		return len(lease.Labels) == 0 && IsOnlyOwner(node.UID, lease)
	})
}

// IsOnlyOwner says whether the object of that UID owns the Lease, and nothing else does.
func IsOnlyOwner(uid types.UID, lease *coordinationv1.Lease) bool {
	return len(lease.OwnerReferences) == 1 && lease.OwnerReferences[0].UID == uid
}

// AwaitRenewalAfter waits until the Lease was renewed after that time, by the kubelet's clock.
func (m *Member) AwaitRenewalAfter(after time.Time) *coordinationv1.Lease {
	m.t.Helper()
	return m.AwaitLease(fmt.Sprint("renewed after ", after), func(lease *coordinationv1.Lease) bool {
		return lease.Spec.RenewTime != nil && lease.Spec.RenewTime.After(after)
	})
}

// AwaitNoLease waits until no Lease has the member's name.
func (m *Member) AwaitNoLease() {
	m.t.Helper()
	Eventually(m.t, func() error {
		lease, err := m.Lease()
		if err == nil {
			return fmt.Errorf("%s still has a Lease, with the owners %+v", m.Name, lease.OwnerReferences)
		}
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
