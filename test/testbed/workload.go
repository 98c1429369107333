package testbed

import (
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func (m *Member) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: m.Name + "-" + name}
}

func podTemplate(app string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
	}
}

// Pod adds a running pod to the member's Node. Its name, and its label app, start with the Node's name.
func (m *Member) Pod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	m.t.Helper()
	pod := &corev1.Pod{ObjectMeta: m.named(name)}
	template := podTemplate(pod.Name)
	pod.Labels, pod.Spec = template.Labels, template.Spec
	pod.Spec.NodeName = m.Name
	for _, edit := range edits {
		edit(pod)
	}
	m.Create(pod)
	m.patchStatus(pod, `{"phase":"Running"}`)
	return pod
}

func (m *Member) patchStatus(object client.Object, status string) {
	m.t.Helper()
	Must(m.t, m.Client.Status().Patch(m.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(`{"status":`+status+`}`))))
}

// Guard adds a PodDisruptionBudget that refuses the pod's eviction.
func (m *Member) Guard(name string, pod *corev1.Pod) *policyv1.PodDisruptionBudget {
	m.t.Helper()
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: m.named(name),
		Spec:       policyv1.PodDisruptionBudgetSpec{MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels}},
	}
	m.Create(budget)
	return budget
}

// Evicted says whether the pod is terminating or gone.
func (m *Member) Evicted(pod *corev1.Pod) bool {
	m.t.Helper()
	current := &corev1.Pod{}
	err := m.Client.Get(m.t.Context(), client.ObjectKeyFromObject(pod), current)
	Must(m.t, client.IgnoreNotFound(err))
	return err != nil || current.DeletionTimestamp != nil
}

// StatefulPod puts a StatefulSet's pod on the live member, and has the real controller manager attach
// its volume. The test plays the scheduler, the CSI driver and the kubelet that mounts it.
func (m *Member) StatefulPod() *storagev1.VolumeAttachment {
	m.t.Helper()
	ctx, meta := m.t.Context(), m.named("db")
	size := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	m.Create(&corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: meta.Name},
		Spec: corev1.PersistentVolumeSpec{
			Capacity: size, AccessModes: modes,
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disk.example.com", VolumeHandle: meta.Name}},
		},
	})
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: meta,
		Spec:       corev1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: meta.Name, Resources: corev1.VolumeResourceRequirements{Requests: size}},
	}
	m.Create(claim)
	template := podTemplate(meta.Name)
	template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: meta.Name}}}}
	template.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	m.Create(&appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template}})

	pod := &corev1.Pod{ObjectMeta: m.named("db-0")}
	Eventually(m.t, func() error {
		if err := m.Client.Get(ctx, client.ObjectKeyFromObject(claim), claim); err != nil || claim.Status.Phase != corev1.ClaimBound {
			return errors.Join(err, errors.New("the claim is not bound"))
		}
		return m.Clientset.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Name: m.Name}}, metav1.CreateOptions{})
	})
	m.patchStatus(pod, `{"phase":"Running"}`)

	var attachment *storagev1.VolumeAttachment
	Eventually(m.t, func() error {
		if attachment = m.Attachment(); attachment == nil {
			return errors.New("the controller manager has not asked for an attachment")
		}
		return nil
	})
	m.patchStatus(attachment, `{"attached":true}`)
	node := m.AwaitNode("attached to", func(node *corev1.Node) bool { return len(node.Status.VolumesAttached) > 0 })
	m.patchStatus(node, fmt.Sprintf(`{"volumesInUse":[%q]}`, node.Status.VolumesAttached[0].Name))
	return attachment
}

// Attachment returns a VolumeAttachment of the member's Node, or nil.
func (m *Member) Attachment() *storagev1.VolumeAttachment {
	m.t.Helper()
	var attachments storagev1.VolumeAttachmentList
	Must(m.t, m.Client.List(m.t.Context(), &attachments))
	for i, attachment := range attachments.Items {
		if attachment.Spec.NodeName == m.Name {
			return &attachments.Items[i]
		}
	}
	return nil
}
