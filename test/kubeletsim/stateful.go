package kubeletsim

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StatefulSet returns a volume, its claim, and a StatefulSet of one pod that mounts it. All have that name.
func StatefulSet(name string) []client.Object {
	meta, labels := metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, map[string]string{"app": name}
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	return []client.Object{
		&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: name}},
		}},
		&corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, VolumeName: name, Resources: corev1.VolumeResourceRequirements{Requests: size},
		}},
		&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
				Containers: []corev1.Container{{Name: "app", Image: "app", VolumeMounts: []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}}},
				Volumes:    []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}},
			}},
		}},
	}
}

// RunStatefulPod puts the pod of that StatefulSet on a Node, and has the real controller manager
// attach its volume. It plays the scheduler, the CSI driver and the kubelet that mounts it.
func RunStatefulPod(ctx context.Context, api client.Client, name, nodeName string) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name + "-0"}}
	patched := func(object client.Object, status string) bool {
		return api.Status().Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))) == nil
	}
	for _, step := range []struct {
		what string
		done func() bool
	}{
		{"binding the claim and the pod", func() bool {
			var claim corev1.PersistentVolumeClaim
			return api.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, &claim) == nil && claim.Status.Phase == corev1.ClaimBound &&
				api.SubResource("binding").Create(ctx, pod, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: nodeName}}) == nil
		}},
		// With no running container, a terminating pod would give up its volume before it is gone.
		{"starting the pod", func() bool {
			return patched(pod, `{"phase":"Running","containerStatuses":[{"name":"app","image":"app","imageID":"","ready":true,"restartCount":0,"state":{"running":{}}}]}`)
		}},
		{"attaching the volume", func() bool {
			attachment, _ := Attachment(ctx, api, nodeName)
			return attachment != nil && patched(attachment, `{"attached":true}`)
		}},
		{"mounting the volume", func() bool {
			var node corev1.Node
			return api.Get(ctx, client.ObjectKey{Name: nodeName}, &node) == nil && len(node.Status.VolumesAttached) > 0 &&
				patched(&node, fmt.Sprintf(`{"volumesInUse":[%q]}`, node.Status.VolumesAttached[0].Name))
		}},
	} {
		if err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return step.done(), nil }); err != nil {
			return fmt.Errorf("%s: %w", step.what, err)
		}
	}
	return nil
}

// Attachment returns a VolumeAttachment of the Node, or nil.
func Attachment(ctx context.Context, api client.Client, nodeName string) (*storagev1.VolumeAttachment, error) {
	var all storagev1.VolumeAttachmentList
	err := api.List(ctx, &all)
	if i := slices.IndexFunc(all.Items, func(a storagev1.VolumeAttachment) bool { return a.Spec.NodeName == nodeName }); i >= 0 {
		return &all.Items[i], err
	}
	return nil, err
}
