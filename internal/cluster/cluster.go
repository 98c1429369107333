// Package cluster reads, for the commands, what the operator keeps in its caches.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ErrNotInstalled means that the cluster has no node-cleanup CRDs.
var ErrNotInstalled = errors.New("node-cleanup is not installed: the cluster lacks its CRDs")

// Cluster is a connection, with the user's own rights.
type Cluster struct {
	Clientset kubernetes.Interface
	// Client knows policies and records.
	Client client.Client
	// Namespace is the operator's, if the user has named it.
	Namespace string
	// Progress is told of each step that may take long.
	Progress func(format string, args ...any)
}

// Connect makes no call.
func Connect(config *rest.Config) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(v1alpha1.GroupVersion.WithKind("NodeCleanupPolicy"), meta.RESTScopeRoot)
	mapper.Add(v1alpha1.GroupVersion.WithKind("NodeCleanup"), meta.RESTScopeRoot)
	clientset, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	own, err := client.New(config, client.Options{Scheme: scheme, Mapper: mapper})
	return &Cluster{Clientset: clientset, Client: own, Progress: func(string, ...any) {}}, err
}

// Nodes returns all Nodes, by name.
func (c *Cluster) Nodes(ctx context.Context) ([]*nodes.Node, error) {
	c.Progress("Listing the Nodes")
	var all []*nodes.Node
	if err := fleet.Each(ctx, c.Clientset.CoreV1().Nodes().List, metav1.ListOptions{}, func(node *corev1.Node) { all = append(all, Summarise(node)) }); err != nil {
		return nil, fmt.Errorf("listing the Nodes: %w", err)
	}
	slices.SortFunc(all, func(a, b *nodes.Node) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// Node returns the Node of that name, or nil.
func (c *Cluster) Node(ctx context.Context, name string) (*nodes.Node, error) {
	node, err := c.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the Node %s: %w", name, err)
	}
	return Summarise(node), nil
}

// Summarise summarises a Node that is seen for the first time.
func Summarise(node *corev1.Node) *nodes.Node {
	return nodes.From(node).SeenAt(time.Now().Truncate(time.Microsecond))
}

// Policies returns all policies, or ErrNotInstalled.
func (c *Cluster) Policies(ctx context.Context) ([]v1alpha1.NodeCleanupPolicy, error) {
	var list v1alpha1.NodeCleanupPolicyList
	err := c.Client.List(ctx, &list)
	return list.Items, c.listError(ctx, "policies", err)
}

// Records returns all records, or ErrNotInstalled.
func (c *Cluster) Records(ctx context.Context) ([]v1alpha1.NodeCleanup, error) {
	return c.records(ctx, metav1.ListOptions{})
}

// History returns the records of all Nodes that have had that name, or ErrNotInstalled.
func (c *Cluster) History(ctx context.Context, name string) ([]v1alpha1.NodeCleanup, error) {
	return c.records(ctx, metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()})
}

func (c *Cluster) records(ctx context.Context, options metav1.ListOptions) ([]v1alpha1.NodeCleanup, error) {
	page := func(ctx context.Context, options metav1.ListOptions) (*v1alpha1.NodeCleanupList, error) {
		list := &v1alpha1.NodeCleanupList{}
		return list, c.Client.List(ctx, list, &client.ListOptions{Raw: &options, Limit: options.Limit, Continue: options.Continue})
	}
	var all []v1alpha1.NodeCleanup
	err := fleet.Each(ctx, page, options, func(record *v1alpha1.NodeCleanup) { all = append(all, *record) })
	return all, c.listError(ctx, "records", err)
}

func (c *Cluster) listError(ctx context.Context, what string, err error) error {
	if apierrors.IsForbidden(err) {
		// The API server refuses before it looks whether there is such a kind.
		if found := c.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String()).Do(ctx).Error(); apierrors.IsNotFound(found) {
			err = found
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		return ErrNotInstalled
	case err != nil:
		return fmt.Errorf("listing the %s: %w", what, err)
	}
	return nil
}

// RecordOf returns the Node's own record among those, or nil.
func RecordOf(node *nodes.Node, records []v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	if i := slices.IndexFunc(records, func(r v1alpha1.NodeCleanup) bool { return r.Spec.NodeUID == node.UID }); i >= 0 {
		return &records[i]
	}
	return nil
}

// NodeEvents returns the events about Nodes that also have that value in that field.
func (c *Cluster) NodeEvents(ctx context.Context, field, value string) ([]corev1.Event, error) {
	selector := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "Node", field: value})
	var events []corev1.Event
	err := fleet.Each(ctx, c.Clientset.CoreV1().Events(metav1.NamespaceDefault).List, metav1.ListOptions{FieldSelector: selector.String()},
		func(event *corev1.Event) { events = append(events, *event) })
	return events, err
}
