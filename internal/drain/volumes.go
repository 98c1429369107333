package drain

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// volumesLast lets Nodes that are drained together share one pair of lists. Neither kind can be listed by Node.
const volumesLast = 2 * time.Second

// Volumes finds the storage that is tied to a Node.
type Volumes struct {
	Clientset kubernetes.Interface
	Now       func() time.Time

	mu          sync.Mutex
	listedAt    time.Time
	attachments map[string][]string
	local       map[string][]string
}

// Of names a Node's VolumeAttachments and local PersistentVolumes.
func (v *Volumes) Of(ctx context.Context, node *nodes.Node) (attachments, local []string, err error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.Now().Sub(v.listedAt) > volumesLast {
		if err := v.list(ctx); err != nil {
			return nil, nil, err
		}
	}
	local = slices.Concat(v.local[node.Name], v.local[node.Labels.Get(corev1.LabelHostname)])
	slices.Sort(local)
	return v.attachments[node.Name], slices.Compact(local), nil
}

func (v *Volumes) list(ctx context.Context) error {
	attachments, local := map[string][]string{}, map[string][]string{}
	err := fleet.Each(ctx, v.Clientset.StorageV1().VolumeAttachments().List, metav1.ListOptions{}, func(a *storagev1.VolumeAttachment) {
		attachments[a.Spec.NodeName] = append(attachments[a.Spec.NodeName], lifecycle.AttachmentPrefix+a.Name)
	})
	if err != nil {
		return fmt.Errorf("listing VolumeAttachments: %w", err)
	}
	err = fleet.Each(ctx, v.Clientset.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, func(volume *corev1.PersistentVolume) {
		for _, host := range pinnedTo(volume) {
			local[host] = append(local[host], "local PersistentVolume "+volume.Name)
		}
	})
	if err != nil {
		return fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	v.attachments, v.local, v.listedAt = attachments, local, v.Now()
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
