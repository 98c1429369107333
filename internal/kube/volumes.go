package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// volumes is the last list of the storage that is tied to Nodes, and of the pods that may be waiting for some.
type volumes struct {
	mu       sync.Mutex
	listedAt time.Time
	// attachments are by the Node's name, and attached by the volume's.
	attachments map[string][]leftovers.Attachment
	attached    map[string]*leftovers.Volume
	pinned      *affinityIndex
	unscheduled leftovers.Pods
}

// addVolumes adds a Node's VolumeAttachments and local PersistentVolumes.
func (c *Client) addVolumes(ctx context.Context, node *nodes.Node, workload *lifecycle.Workload) error {
	v := &c.volumes
	v.mu.Lock()
	defer v.mu.Unlock()
	if c.seen.now().Sub(v.listedAt) > c.VolumesTTL {
		if err := c.listVolumes(ctx); err != nil {
			return err
		}
	}
	inventory := &workload.Inventory
	inventory.Attachments = v.attachments[node.Name]
	inventory.Volumes = v.attached
	inventory.Local = v.pinned.localTo(node)
	inventory.Unscheduled = v.unscheduled

	for _, attachment := range inventory.Attachments {
		description := "VolumeAttachment " + attachment.Name
		if volume := v.attached[attachment.Volume]; volume != nil {
			description = "the attached " + describeVolume(volume)
		}
		workload.Attachments = append(workload.Attachments, description)
	}
	for _, volume := range inventory.Local {
		workload.LocalVolumes = append(workload.LocalVolumes, "the local "+describeVolume(volume))
	}
	slices.Sort(workload.LocalVolumes)
	return nil
}

func (c *Client) listVolumes(ctx context.Context) error {
	var pinned []*pinnedVolume
	byName := map[string]*leftovers.Volume{}
	err := c.eachVolume(ctx, func(object *corev1.PersistentVolume) {
		volume := leftovers.VolumeOf(object)
		byName[volume.Name] = volume
		if len(volume.Terms) > 0 {
			pinned = append(pinned, &pinnedVolume{Volume: volume, onHostDisk: object.Spec.Local != nil || object.Spec.HostPath != nil})
		}
	})
	if err != nil {
		return err
	}

	attachments := map[string][]leftovers.Attachment{}
	attached := map[string]*leftovers.Volume{}
	err = c.eachAttachment(ctx, func(attachment leftovers.Attachment) {
		attachments[attachment.NodeName] = append(attachments[attachment.NodeName], attachment)
		attached[attachment.Volume] = byName[attachment.Volume]
	})
	if err != nil {
		return err
	}

	// The API server has an index for this field, and a pod that has been moved off a dead Node waits here.
	unscheduled, err := c.listPods(ctx, fields.OneTermEqualSelector("spec.nodeName", ""))
	if err != nil {
		return err
	}

	var cluster []*nodes.Node
	if len(pinned) > 0 {
		cluster, err = c.nodesForAffinity(ctx)
		if err != nil {
			return err
		}
	}
	c.volumes.attachments = attachments
	c.volumes.attached = attached
	c.volumes.pinned = newAffinityIndex(pinned, cluster)
	c.volumes.unscheduled = unscheduled
	c.volumes.listedAt = c.seen.now()
	return nil
}

func (c *Client) eachVolume(ctx context.Context, visit func(*corev1.PersistentVolume)) error {
	if err := Each(ctx, c.Clientset.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, visit); err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	return nil
}

func (c *Client) eachAttachment(ctx context.Context, visit func(leftovers.Attachment)) error {
	err := Each(ctx, c.Clientset.StorageV1().VolumeAttachments().List, metav1.ListOptions{}, func(object *storagev1.VolumeAttachment) {
		visit(leftovers.AttachmentOf(object))
	})
	if err != nil {
		return fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	return nil
}

func (c *Client) listPods(ctx context.Context, selector fields.Selector) (leftovers.Pods, error) {
	var pods leftovers.Pods
	err := Each(ctx, c.Clientset.CoreV1().Pods(metav1.NamespaceAll).List, metav1.ListOptions{FieldSelector: selector.String()}, pods.Add)
	if err != nil {
		return leftovers.Pods{}, fmt.Errorf("listing the pods that wait: %w", err)
	}
	return pods, nil
}

func describeVolume(volume *leftovers.Volume) string {
	if volume.Claim.Name == "" {
		return "PersistentVolume " + volume.Name
	}
	return "volume of the claim " + volume.Claim.String()
}

// nodesForAffinity returns the Nodes that the operator watches. A command watches none, and lists them.
func (c *Client) nodesForAffinity(ctx context.Context) ([]*nodes.Node, error) {
	cluster := c.seen.Nodes()
	if len(cluster) > 0 {
		return cluster, nil
	}
	err := Each(ctx, c.Clientset.CoreV1().Nodes().List, metav1.ListOptions{}, func(object *corev1.Node) {
		node := nodes.From(object)
		node.Manifest = nil
		cluster = append(cluster, node)
	})
	if apierrors.IsForbidden(err) {
		// With no other Node in sight, each volume that is tied to a host counts as local.
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("listing the Nodes: %w", err)
	}
	return cluster, nil
}
