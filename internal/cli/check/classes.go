package check

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/leftovers"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

// maxVolumesOfAClass bounds the volumes that are matched against every Node. One driver's volumes are all alike.
const maxVolumesOfAClass = 100

// storage is the cluster's storage classes, and a sample of each one's volumes, both by the class's name.
type storage struct {
	classes map[string]*storagev1.StorageClass
	volumes map[string][]*leftovers.Volume
}

// checkStorageClasses looks at the classes that a policy's deleteLocalClaims lists.
func (c *checker) checkStorageClasses(ctx context.Context, note noter, p *policy.Policy) {
	if p.Spec.DeleteLocalClaims == nil {
		return
	}
	cluster, err := c.readStorage(ctx)
	if apierrors.IsForbidden(err) {
		note(Skipped, "The classes of deleteLocalClaims were not looked at, as you may not list StorageClasses and PersistentVolumes.")
		return
	}
	if err != nil {
		note(Warning, "The classes of deleteLocalClaims were not looked at: %v.", err)
		return
	}
	for _, name := range p.Spec.DeleteLocalClaims.StorageClasses {
		cluster.noteClass(note, name, c.nodes)
	}
}

// readStorage reads once for all policies.
func (c *checker) readStorage(ctx context.Context) (*storage, error) {
	if c.storage != nil {
		return c.storage, nil
	}
	c.Progress("Looking at the storage classes")
	s := &storage{classes: map[string]*storagev1.StorageClass{}, volumes: map[string][]*leftovers.Volume{}}
	err := kube.Each(ctx, c.Clientset.StorageV1().StorageClasses().List, metav1.ListOptions{}, func(class *storagev1.StorageClass) {
		s.classes[class.Name] = class
	})
	if err != nil {
		return nil, fmt.Errorf("listing StorageClasses: %w", err)
	}
	err = kube.Each(ctx, c.Clientset.CoreV1().PersistentVolumes().List, metav1.ListOptions{}, func(volume *corev1.PersistentVolume) {
		class := volume.Spec.StorageClassName
		if len(s.volumes[class]) < maxVolumesOfAClass {
			s.volumes[class] = append(s.volumes[class], leftovers.VolumeOf(volume))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing PersistentVolumes: %w", err)
	}
	c.storage = s
	return s, nil
}

func (s *storage) noteClass(note noter, name string, cluster []*nodes.Node) {
	class := s.classes[name]
	shared := firstNotLocal(s.volumes[name], cluster)
	switch {
	case class == nil:
		note(Warning, "deleteLocalClaims lists the storage class %s, which does not exist. To list the classes, run: kubectl get storageclass", name)
	case shared != nil:
		note(Warning, "deleteLocalClaims lists the storage class %s, whose volume %s is not tied to one host. The claims of such volumes are never deleted.",
			name, shared.Name)
	case ptr.Deref(class.VolumeBindingMode, storagev1.VolumeBindingImmediate) == storagev1.VolumeBindingImmediate:
		note(Warning, "The storage class %s binds a claim before its pod has a Node, so a new claim may get a destroyed machine's unused volume. "+
			"Give it volumeBindingMode: WaitForFirstConsumer.", name)
	default:
		note(OK, "deleteLocalClaims applies to the storage class %s.", name)
	}
}

// firstNotLocal skips a volume that fits no Node. Its Node has gone, with the labels that would tell.
func firstNotLocal(volumes []*leftovers.Volume, cluster []*nodes.Node) *leftovers.Volume {
	for _, volume := range volumes {
		node := volume.FirstFit(cluster)
		if node != nil && !volume.IsPinnedTo(node) {
			return volume
		}
	}
	return nil
}
