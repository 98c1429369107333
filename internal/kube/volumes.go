package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// volumes is the last list of the storage that is tied to Nodes.
type volumes struct {
	mu       sync.Mutex
	listedAt time.Time
	// attachments are by the Node's name.
	attachments map[string][]string
	pinned      *affinityIndex
}

// addVolumes names a Node's VolumeAttachments and local PersistentVolumes.
func (c *Client) addVolumes(ctx context.Context, node *nodes.Node, workload *lifecycle.Workload) error {
	v := &c.volumes
	v.mu.Lock()
	defer v.mu.Unlock()
	if c.seen.now().Sub(v.listedAt) > c.VolumesTTL {
		if err := c.listVolumes(ctx); err != nil {
			return err
		}
	}
	workload.Attachments = v.attachments[node.Name]
	workload.LocalVolumes = v.pinned.localTo(node)
	return nil
}

func (c *Client) listVolumes(ctx context.Context) error {
	var pinned []*pinnedVolume
	descriptions := map[string]string{}
	err := Each(ctx, c.Clientset.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, func(volume *corev1.PersistentVolume) {
		descriptions[volume.Name] = describeVolume(volume)
		affinity := volume.Spec.NodeAffinity
		if affinity == nil || affinity.Required == nil {
			return
		}
		pinned = append(pinned, &pinnedVolume{
			description: "the local " + descriptions[volume.Name],
			terms:       affinity.Required.NodeSelectorTerms,
			onHostDisk:  volume.Spec.Local != nil || volume.Spec.HostPath != nil,
		})
	})
	if err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}

	attachments := map[string][]string{}
	err = Each(ctx, c.Clientset.StorageV1().VolumeAttachments().List, metav1.ListOptions{}, func(a *storagev1.VolumeAttachment) {
		name := "VolumeAttachment " + a.Name
		volumeName := ptr.Deref(a.Spec.Source.PersistentVolumeName, "")
		if volume, ok := descriptions[volumeName]; ok {
			name = "the attached " + volume
		}
		attachments[a.Spec.NodeName] = append(attachments[a.Spec.NodeName], name)
	})
	if err != nil {
		return fmt.Errorf("listing VolumeAttachments: %w", err)
	}

	var cluster []*nodes.Node
	if len(pinned) > 0 {
		cluster, err = c.nodesForAffinity(ctx)
		if err != nil {
			return err
		}
	}
	c.volumes.attachments = attachments
	c.volumes.pinned = newAffinityIndex(pinned, cluster)
	c.volumes.listedAt = c.seen.now()
	return nil
}

func describeVolume(volume *corev1.PersistentVolume) string {
	claim := volume.Spec.ClaimRef
	if claim == nil {
		return "PersistentVolume " + volume.Name
	}
	return "volume of the claim " + claim.Namespace + "/" + claim.Name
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
