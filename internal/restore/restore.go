// Package restore creates a deleted Node again from its record.
package restore

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// mostRestores a day for one name ends a fight with a controller that keeps deleting the Node.
const mostRestores = 3

const reregister = "restart the kubelet on the machine, and it registers a new Node"

// Refusal is an error that says why a Node must not be restored, and what to do instead.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// IsRefusal says whether the error is a Refusal.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[Refusal](err)
	return ok
}

// Latest returns the newest of a name's records that is about a deleted Node, or nil.
func Latest(history []v1alpha1.NodeCleanup) *v1alpha1.NodeCleanup {
	var latest *v1alpha1.NodeCleanup
	for i, record := range history {
		if at := record.Status.DeletedAt; at != nil && (latest == nil || latest.Status.DeletedAt.Before(at)) {
			latest = &history[i]
		}
	}
	return latest
}

// Node creates the record's Node again. history holds all records of that name.
// The caller then marks the record as restored.
func Node(ctx context.Context, clientset kubernetes.Interface, record *v1alpha1.NodeCleanup, history []v1alpha1.NodeCleanup, now time.Time) (*corev1.Node, error) {
	node, err := Manifest(record, history, now)
	if err != nil {
		return nil, err
	}
	var clash error
	err = fleet.Each(ctx, clientset.CoreV1().Nodes().List, metav1.ListOptions{}, func(other *corev1.Node) {
		if clash == nil {
			clash = clashes(node, other)
		}
	})
	if err = errors.Join(err, clash); err != nil {
		return nil, err
	}
	created, err := clientset.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil, clashes(node, node)
	case apierrors.IsForbidden(err):
		return nil, refuse("creating Nodes is not allowed; for the operator, turn on the restore component or chart value, or else as an administrator run: kubectl node-cleanup restore %s", node.Name)
	case err != nil:
		return nil, fmt.Errorf("creating the Node %s: %w", node.Name, err)
	}
	return created, nil
}

// Manifest returns the Node to create, or a Refusal.
func Manifest(record *v1alpha1.NodeCleanup, history []v1alpha1.NodeCleanup, now time.Time) (*corev1.Node, error) {
	name, restores := record.Spec.NodeName, 0
	for _, earlier := range history {
		if at := earlier.Status.RestoredAt; at != nil && now.Sub(at.Time) < lifecycle.RestoreWindow {
			restores++
		}
	}
	if restores >= mostRestores {
		return nil, refuse("%s was restored %d times within a day; find the controller that deletes it and switch that off, then %s", name, restores, reregister)
	}
	if record.Status.Manifest == nil {
		return nil, refuse("the record %s holds no manifest; %s", record.Name, reregister)
	}
	was, err := nodes.ParseManifest(record.Status.Manifest.Raw)
	if err != nil {
		return nil, refuse("%v; %s", err, reregister)
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: was.Labels, Annotations: was.Annotations}, Spec: was.Spec}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationRestoredFrom, record.Name)
	// The kubelet overwrites these. Until it does, they are how the machine is found.
	node.Status.Addresses, node.Status.NodeInfo = was.Status.Addresses, was.Status.NodeInfo
	return node, nil
}

func clashes(node, other *corev1.Node) error {
	if node.Name == other.Name {
		return refuse("a Node named %s exists, and is never overwritten; to see where it stands, run: kubectl node-cleanup explain %[1]s", node.Name)
	}
	for _, ours := range podCIDRs(node) {
		for _, theirs := range podCIDRs(other) {
			if ours.Overlaps(theirs) {
				return refuse("the Node %s now holds the pod CIDR %s; reboot the machine, so that its pods give up their addresses and it registers a new Node", other.Name, theirs)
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
