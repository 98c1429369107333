package localstorage

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StatefulSet returns a set whose replicas each take a Node of their own, and a claim of the driver's class for each of those names.
func (d *Driver) StatefulSet(name string, replicas int32, claims ...string) *appsv1.StatefulSet {
	labels := map[string]string{"app": name}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	apart := &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: corev1.LabelHostname}},
	}
	set := &appsv1.StatefulSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: name},
		Spec: appsv1.StatefulSetSpec{
			Replicas: &replicas,
			Selector: selector,
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: name}}, Affinity: &corev1.Affinity{PodAntiAffinity: apart}},
			},
		},
	}
	for _, claim := range claims {
		set.Spec.VolumeClaimTemplates = append(set.Spec.VolumeClaimTemplates, corev1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: claim},
			Spec: corev1.PersistentVolumeClaimSpec{
				StorageClassName: &d.Class,
				AccessModes:      readWriteOnce,
				Resources:        corev1.VolumeResourceRequirements{Requests: oneGiB},
			},
		})
	}
	return set
}

// Replica is a pod that runs, with its claims in the order of their names.
type Replica struct {
	Pod    *corev1.Pod
	Claims []*corev1.PersistentVolumeClaim
}

// Node returns the name of the replica's Node.
func (r Replica) Node() string { return r.Pod.Spec.NodeName }

// Running returns the pod of that name, and an error unless it runs and has all of its claims.
func (d *Driver) Running(ctx context.Context, name string) (Replica, error) {
	replica := Replica{Pod: &corev1.Pod{}}
	if err := d.Client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: name}, replica.Pod); err != nil {
		return Replica{}, err
	}
	if replica.Pod.Status.Phase != corev1.PodRunning || replica.Pod.DeletionTimestamp != nil {
		return Replica{}, fmt.Errorf("the pod %s does not run: it has the Node %q, and %+v", name, replica.Node(), replica.Pod.Status.Conditions)
	}
	for _, volume := range replica.Pod.Spec.Volumes {
		claim := &corev1.PersistentVolumeClaim{}
		if err := d.Client.Get(ctx, client.ObjectKey{Namespace: d.Namespace, Name: volume.PersistentVolumeClaim.ClaimName}, claim); err != nil {
			return Replica{}, err
		}
		replica.Claims = append(replica.Claims, claim)
	}
	// The StatefulSet controller lists a pod's claims in no fixed order.
	slices.SortFunc(replica.Claims, func(a, b *corev1.PersistentVolumeClaim) int { return cmp.Compare(a.Name, b.Name) })
	return replica, nil
}

// Moved returns the replica that has taken an old one's place, and an error unless it runs on another Node, with new claims only.
func (d *Driver) Moved(ctx context.Context, old Replica) (Replica, error) {
	replica, err := d.Running(ctx, old.Pod.Name)
	if err != nil {
		return Replica{}, err
	}
	if replica.Node() == old.Node() {
		return Replica{}, fmt.Errorf("the pod %s is still on %s", old.Pod.Name, old.Node())
	}
	for _, claim := range replica.Claims {
		for _, oldClaim := range old.Claims {
			if claim.UID == oldClaim.UID || claim.Spec.VolumeName == oldClaim.Spec.VolumeName {
				return Replica{}, fmt.Errorf("the pod %s still has its old claim or volume under %s", old.Pod.Name, claim.Name)
			}
		}
	}
	return replica, nil
}

// Volume reads the volume that a claim was bound to.
func (d *Driver) Volume(ctx context.Context, claim *corev1.PersistentVolumeClaim) (*corev1.PersistentVolume, error) {
	volume := &corev1.PersistentVolume{}
	return volume, d.Client.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, volume)
}

// CheckRetained returns an error unless each of an old replica's volumes is Released under Retain.
func (d *Driver) CheckRetained(ctx context.Context, old Replica) error {
	for _, claim := range old.Claims {
		volume, err := d.Volume(ctx, claim)
		if err != nil {
			return err
		}
		policy := volume.Spec.PersistentVolumeReclaimPolicy
		if volume.Status.Phase != corev1.VolumeReleased || policy != corev1.PersistentVolumeReclaimRetain {
			return fmt.Errorf("the old volume of %s is %s under %s", claim.Name, volume.Status.Phase, policy)
		}
	}
	return nil
}
