// Package rights tries what an installed operator may do, however it was installed.
package rights

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// Account is a ServiceAccount, with a real token.
type Account struct {
	cluster   *controlplane.Cluster
	namespace string
	config    *rest.Config
	clientset kubernetes.Interface
}

// Of returns the ServiceAccount of that name, once it has those rights.
func Of(t *testing.T, cluster *controlplane.Cluster, namespace, name string, awaited ...controlplane.Right) Account {
	t.Helper()
	testbed.Must(t, cluster.AwaitAllowed(t.Context(), controlplane.ServiceAccountUser(namespace, name), awaited...))
	config, err := cluster.ServiceAccount(t.Context(), namespace, name)
	testbed.Must(t, err)
	config.QPS = -1
	return Account{cluster: cluster, namespace: namespace, config: config, clientset: kubernetes.NewForConfigOrDie(config)}
}

// ExpectDefaults checks that the account may create Nodes, may write no Lease but the Nodes' and its own, and can lead.
func (a Account) ExpectDefaults(t *testing.T) {
	t.Helper()
	testbed.Eventually(t, func() error { return a.CreateNode(t) })
	a.AwaitConfined(t)
	a.ExpectWritesLease(t, corev1.NamespaceNodeLease, "worker")
	a.expectWatchesNodeLeases(t)

	a.expectRefusedLease(t, metav1.NamespaceSystem, "kube-scheduler")
	a.expectRefusedLease(t, metav1.NamespaceDefault, kube.OperatorName)
	a.storeLease(t, a.namespace, "neighbour")
	expectForbidden(t, "patching another Lease in its own namespace", a.PatchLease(t, a.namespace, "neighbour"))
	expectForbidden(t, "deleting another Lease in its own namespace", a.DeleteLease(t, a.namespace, "neighbour"))
	a.expectLeads(t)
}

// AwaitConfined waits until the account may not create a Lease in kube-public. An admission policy takes effect some time after its write.
func (a Account) AwaitConfined(t *testing.T) {
	t.Helper()
	testbed.Eventually(t, func() error {
		err := a.CreateLease(t, metav1.NamespacePublic, "probe")
		if apierrors.IsForbidden(err) {
			return nil
		}
		return errors.Join(errors.New("creating a Lease in kube-public is not forbidden"), err)
	})
}

// ExpectWritesLease checks that the account can create, patch and delete that Lease.
func (a Account) ExpectWritesLease(t *testing.T, namespace, name string) {
	t.Helper()
	testbed.Eventually(t, func() error { return a.CreateLease(t, namespace, name) })
	a.storeLease(t, namespace, name)
	testbed.Must(t, a.PatchLease(t, namespace, name))
	testbed.Must(t, a.DeleteLease(t, namespace, name))
}

func (a Account) expectRefusedLease(t *testing.T, namespace, name string) {
	t.Helper()
	lease := namespace + "/" + name
	expectForbidden(t, "creating "+lease, a.CreateLease(t, namespace, name))
	expectForbidden(t, "creating "+lease+" by a patch", a.applyLease(t, namespace, name))
	a.storeLease(t, namespace, name)
	expectForbidden(t, "patching "+lease, a.PatchLease(t, namespace, name))
	expectForbidden(t, "deleting "+lease, a.DeleteLease(t, namespace, name))
}

func expectForbidden(t *testing.T, what string, err error) {
	t.Helper()
	if !apierrors.IsForbidden(err) {
		t.Errorf("%s: want Forbidden, got %v", what, err)
	}
}

func (a Account) expectWatchesNodeLeases(t *testing.T) {
	t.Helper()
	watch, err := a.clientset.CoordinationV1().Leases(corev1.NamespaceNodeLease).Watch(t.Context(), metav1.ListOptions{})
	testbed.Must(t, err)
	watch.Stop()
}

// expectLeads runs the operator until it has taken the leader Lease and renewed it.
func (a Account) expectLeads(t *testing.T) {
	t.Helper()
	binary, err := controlplane.Binary(t.Context())
	testbed.Must(t, err)
	bed := &testbed.Bed{Cluster: a.cluster, Binary: binary, Operator: a.config}
	operator := bed.Run(t, "--leader-elect", "--namespace="+a.namespace)
	testbed.Eventually(t, func() error {
		lease, err := a.cluster.Clientset.CoordinationV1().Leases(a.namespace).Get(t.Context(), kube.OperatorName, metav1.GetOptions{})
		if err == nil && lease.Spec.RenewTime.Sub(lease.Spec.AcquireTime.Time) < time.Second {
			return fmt.Errorf("the leader Lease has not been renewed: %v", lease.Spec)
		}
		return err
	})
	testbed.Must(t, operator.Stop())
	if log := operator.Log(); strings.Contains(log, "forbidden") {
		t.Errorf("the operator was refused something:\n%s", log)
	}
}

// A dry run passes through authorization and admission, and can be tried again.
var dryRun = []string{metav1.DryRunAll}

// CreateNode tries to create a Node, as a dry run.
func (a Account) CreateNode(t *testing.T) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "restored"}}
	_, err := a.clientset.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{DryRun: dryRun})
	return err
}

// CreateLease tries to create a Lease, as a dry run.
func (a Account) CreateLease(t *testing.T, namespace, name string) error {
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := a.clientset.CoordinationV1().Leases(namespace).Create(t.Context(), lease, metav1.CreateOptions{DryRun: dryRun})
	return err
}

// PatchLease tries to take a Lease over, as a dry run.
func (a Account) PatchLease(t *testing.T, namespace, name string) error {
	patch := []byte(`{"spec": {"holderIdentity": "another"}}`)
	_, err := a.clientset.CoordinationV1().Leases(namespace).Patch(t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{DryRun: dryRun})
	return err
}

// DeleteLease tries to delete a Lease, as a dry run.
func (a Account) DeleteLease(t *testing.T, namespace, name string) error {
	return a.clientset.CoordinationV1().Leases(namespace).Delete(t.Context(), name, metav1.DeleteOptions{DryRun: dryRun})
}

func (a Account) applyLease(t *testing.T, namespace, name string) error {
	patch := fmt.Appendf(nil, "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: %q}}", name)
	options := metav1.PatchOptions{DryRun: dryRun, FieldManager: "test"}
	_, err := a.clientset.CoordinationV1().Leases(namespace).Patch(t.Context(), name, types.ApplyPatchType, patch, options)
	return err
}

// storeLease creates a Lease as the administrator.
func (a Account) storeLease(t *testing.T, namespace, name string) {
	t.Helper()
	testbed.Must(t, a.cluster.Client.Create(t.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}))
}
