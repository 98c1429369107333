package kube

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// volumes is the last list of the storage that is tied to Nodes, by Node.
type volumes struct {
	mu                 sync.Mutex
	listedAt           time.Time
	attachments, local map[string][]string
}

// addVolumes names a Node's VolumeAttachments and local PersistentVolumes.
func (c *Client) addVolumes(ctx context.Context, node *nodes.Node, workload *lifecycle.Workload) error {
	v := &c.volumes
	v.mu.Lock()
	defer v.mu.Unlock()
	if c.seen.now().Sub(v.listedAt) > c.VolumesLast {
		if err := c.listVolumes(ctx); err != nil {
			return err
		}
	}
	local := slices.Concat(v.local[node.Name], v.local[node.Labels.Get(corev1.LabelHostname)])
	slices.Sort(local)
	workload.Attachments, workload.LocalVolumes = v.attachments[node.Name], slices.Compact(local)
	return nil
}

func (c *Client) listVolumes(ctx context.Context) error {
	attachments, local := map[string][]string{}, map[string][]string{}
	claims := map[string]string{}
	err := Each(ctx, c.Clientset.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, func(volume *corev1.PersistentVolume) {
		if claims[volume.Name] = "PersistentVolume " + volume.Name; volume.Spec.ClaimRef != nil {
			claims[volume.Name] = "volume of the claim " + volume.Spec.ClaimRef.Namespace + "/" + volume.Spec.ClaimRef.Name
		}
		for _, host := range pinnedTo(volume) {
			local[host] = append(local[host], "the local "+claims[volume.Name])
		}
	})
	if err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	err = Each(ctx, c.Clientset.StorageV1().VolumeAttachments().List, metav1.ListOptions{}, func(a *storagev1.VolumeAttachment) {
		name := "VolumeAttachment " + a.Name
		if claim := claims[ptr.Deref(a.Spec.Source.PersistentVolumeName, "")]; claim != "" {
			name = "the attached " + claim
		}
		attachments[a.Spec.NodeName] = append(attachments[a.Spec.NodeName], name)
	})
	if err != nil {
		return fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	c.volumes.attachments, c.volumes.local, c.volumes.listedAt = attachments, local, c.seen.now()
	return nil
}

// pinnedTo returns the values that a volume's node affinity asks for. Local provisioners
// each have a label of their own, but all of them put the Node's name or hostname in it.
func pinnedTo(volume *corev1.PersistentVolume) []string {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil
	}
	var values []string
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, requirement := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if requirement.Operator == corev1.NodeSelectorOpIn {
				values = append(values, requirement.Values...)
			}
		}
	}
	return slices.DeleteFunc(values, func(value string) bool { return value == "" })
}
