// Package kube holds every read from and write to the API server.
package kube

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
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// ErrNotInstalled means that the cluster has no node-cleanup CRDs.
var ErrNotInstalled = errors.New("node-cleanup is not installed: the cluster lacks its CRDs")

// Client reads with no cache.
type Client struct {
	Clientset kubernetes.Interface
	// Client reads and writes one policy or record. It must not list them, as one that cannot be decoded would fail the list.
	Client client.Client
	// Namespace is the operator's, if it is known.
	Namespace string
	// Progress is told of each step that may take long.
	Progress func(format string, args ...any)
	// VolumesTTL lets Nodes share one list of the volumes, which cannot be listed by Node.
	VolumesTTL time.Duration

	stored  storedClient
	volumes volumes
	// seen dates the Nodes that are read, as the watch has dated them.
	seen *NodeCache
}

// Connect makes no call.
func Connect(config *rest.Config) (*Client, error) {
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
	if err != nil {
		return nil, err
	}
	stored, err := newStoredClient(config, mapper)
	if err != nil {
		return nil, err
	}
	return &Client{
		Clientset:  clientset,
		Client:     own,
		Progress:   func(string, ...any) {},
		VolumesTTL: time.Hour,
		stored:     stored,
		seen:       NewNodeCache(time.Now),
	}, nil
}

// ListNodes returns all Nodes, by name.
func (c *Client) ListNodes(ctx context.Context) ([]*nodes.Node, error) {
	c.Progress("Listing the Nodes")
	var all []*nodes.Node
	err := Each(ctx, c.Clientset.CoreV1().Nodes().List, metav1.ListOptions{}, func(node *corev1.Node) {
		all = append(all, c.summarise(node))
	})
	if err != nil {
		return nil, fmt.Errorf("listing the Nodes: %w", err)
	}
	slices.SortFunc(all, func(a, b *nodes.Node) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// ReadNode returns the Node of that name, or nil.
func (c *Client) ReadNode(ctx context.Context, name string) (*nodes.Node, error) {
	node, err := c.Clientset.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading the Node %s: %w", name, err)
	}
	return c.summarise(node), nil
}

func (c *Client) summarise(node *corev1.Node) *nodes.Node { return c.seen.Dated(nodes.From(node)) }

// ListPolicies returns all policies, or ErrNotInstalled. One that cannot be decoded is marked so, and policy.Resolve makes it a DryRun.
func (c *Client) ListPolicies(ctx context.Context) ([]v1alpha1.NodeCleanupPolicy, error) {
	var all []v1alpha1.NodeCleanupPolicy
	err := Each(ctx, c.stored.listPolicies, metav1.ListOptions{}, func(p *storedPolicy) { all = append(all, p.NodeCleanupPolicy) })
	return all, c.listError(ctx, "policies", err)
}

// ListRecords returns all records without their manifests, or ErrNotInstalled. One that cannot be decoded has the reason Unreadable.
func (c *Client) ListRecords(ctx context.Context) ([]v1alpha1.NodeCleanup, error) {
	var all []v1alpha1.NodeCleanup
	err := Each(ctx, c.stored.listRecords, metav1.ListOptions{}, func(record *storedRecord) {
		record.ManagedFields = nil
		record.Status.Manifest = nil
		all = append(all, record.NodeCleanup)
	})
	return all, c.listError(ctx, "records", err)
}

// History returns the whole records of all Nodes that have had that name, or ErrNotInstalled.
func (c *Client) History(ctx context.Context, name string) ([]v1alpha1.NodeCleanup, error) {
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector(NodeNameField, name).String()}
	var all []v1alpha1.NodeCleanup
	err := Each(ctx, c.stored.listRecords, options, func(record *storedRecord) { all = append(all, record.NodeCleanup) })
	return all, c.listError(ctx, "records", err)
}

// ReadRecord implements engine.Reader.
func (c *Client) ReadRecord(ctx context.Context, key nodes.Key) (*v1alpha1.NodeCleanup, error) {
	name := v1alpha1.RecordName(key.Name, key.UID)
	list, err := c.stored.listRecords(ctx, named(name))
	if err != nil {
		return nil, fmt.Errorf("reading the record %s: %w", name, err)
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(v1alpha1.GroupVersion.WithResource("nodecleanups").GroupResource(), name)
	}
	record := &list.Items[0].NodeCleanup
	record.ManagedFields = nil
	return record, nil
}

// listError words the failure of a list of policies or records. It returns nil for nil.
func (c *Client) listError(ctx context.Context, what string, err error) error {
	if err == nil {
		return nil
	}
	if apierrors.IsNotFound(err) {
		return ErrNotInstalled
	}
	// The API server refuses before it looks whether there is such a kind.
	if apierrors.IsForbidden(err) && c.lacksAPIGroup(ctx) {
		return ErrNotInstalled
	}
	return fmt.Errorf("listing the %s: %w", what, err)
}

// lacksAPIGroup asks discovery, which every user may read, whether our CRDs are missing.
func (c *Client) lacksAPIGroup(ctx context.Context) bool {
	request := c.Clientset.Discovery().RESTClient().Get().AbsPath("/apis", v1alpha1.GroupVersion.String())
	return apierrors.IsNotFound(request.Do(ctx).Error())
}

// RecordOf returns the Node's own record among those, or nil.
func RecordOf(node *nodes.Node, records []v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	for i := range records {
		if records[i].Spec.NodeUID == node.UID {
			return &records[i]
		}
	}
	return nil
}
