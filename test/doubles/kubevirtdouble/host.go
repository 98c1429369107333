// Package kubevirtdouble plays a cluster that hosts VMs: a real API server, with CRDs of our own for KubeVirt's two kinds.
// Nothing of KubeVirt runs there, so the tests write the objects and their status.
package kubevirtdouble

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/test/controlplane"
)

// KubeVirt's kinds.
const (
	VM       = "VirtualMachine"
	Instance = "VirtualMachineInstance"
)

// ReaderRole is the ClusterRole with the rights that docs/sources/kubevirt.md names.
const ReaderRole = "vm-reader"

const manifests = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualmachines.kubevirt.io}
spec:
  group: kubevirt.io
  scope: Namespaced
  names: {kind: VirtualMachine, plural: virtualmachines}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: virtualmachineinstances.kubevirt.io}
spec:
  group: kubevirt.io
  scope: Namespaced
  names: {kind: VirtualMachineInstance, plural: virtualmachineinstances}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: vm-reader}
rules:
  - {apiGroups: [kubevirt.io], resources: [virtualmachines, virtualmachineinstances], verbs: [list]}
`

// Host is the host cluster.
type Host struct {
	*controlplane.Cluster
	namespaces atomic.Int64
}

// StartHost starts a host cluster with no VM.
func StartHost(ctx context.Context) (*Host, error) {
	cluster, err := controlplane.Start(ctx, controlplane.Options{NoControllerManager: true})
	if err != nil {
		return nil, err
	}
	_, err = cluster.Kubectl(ctx, manifests, "apply", "-f", "-")
	if err == nil {
		_, err = cluster.Kubectl(ctx, "", "wait", "--for=condition=Established", "--timeout=1m", "crd", "--all")
	}
	if err != nil {
		return nil, errors.Join(err, cluster.Stop())
	}
	return &Host{Cluster: cluster}, nil
}

// The ServiceAccounts of each namespace. The first may list its VMs.
const (
	Reader   = "reader"
	Stranger = "stranger"
)

// NewNamespace creates a namespace with its two ServiceAccounts, and returns its name.
func (h *Host) NewNamespace(ctx context.Context) (string, error) {
	namespace := fmt.Sprint("guests-", h.namespaces.Add(1))
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Reader}},
		&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: Stranger}},
	} {
		if err := h.Client.Create(ctx, object); err != nil {
			return "", err
		}
	}
	return namespace, h.letRead(ctx, namespace, namespace)
}

// letRead lets one namespace's Reader list the VMs of another, or of its own.
func (h *Host) letRead(ctx context.Context, readerOf, namespace string) error {
	err := h.Client.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: readerOf},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: ReaderRole},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: readerOf, Name: Reader}},
	})
	if err != nil {
		return err
	}
	right := controlplane.Right{Verb: "list", Group: "kubevirt.io", Resource: "virtualmachines", Namespace: namespace}
	return h.AwaitAllowed(ctx, controlplane.ServiceAccountUser(readerOf, Reader), right)
}

// Kubeconfig returns a kubeconfig whose context has that namespace.
func Kubeconfig(config *rest.Config, namespace string) []byte {
	// A config of plain values always encodes.
	content, _ := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"host": {Server: config.Host, CertificateAuthorityData: config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": {Token: config.BearerToken, ClientCertificateData: config.CertData, ClientKeyData: config.KeyData}},
		Contexts:       map[string]*clientcmdapi.Context{"host": {Cluster: "host", AuthInfo: "user", Namespace: namespace}},
		CurrentContext: "host",
	})
	return content
}

// Object returns an object of one of the two kinds, with no spec or status.
func Object(kind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("kubevirt.io/v1")
	object.SetKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}
