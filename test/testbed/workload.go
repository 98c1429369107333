package testbed

import (
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

func (m *Member) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: m.Name + "-" + name}
}

// Pod adds a running pod to the member's Node. Its name, and its label app, start with the Node's name.
func (m *Member) Pod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	m.t.Helper()
	pod := &corev1.Pod{ObjectMeta: m.named(name)}
	pod.Labels, pod.Spec = map[string]string{"app": pod.Name}, corev1.PodSpec{NodeName: m.Name, Containers: []corev1.Container{{Name: "app", Image: "app"}}}
	for _, edit := range edits {
		edit(pod)
	}
	m.Create(pod)
	Must(m.t, m.Client.Status().Patch(m.t.Context(), pod, client.RawPatch(types.MergePatchType, []byte(`{"status":{"phase":"Running"}}`))))
	return pod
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

// StatefulPod puts a StatefulSet's pod, with an attached volume, on the live member. It returns the StatefulSet's name.
func (m *Member) StatefulPod() string {
	m.t.Helper()
	name := m.named("db").Name
	for _, object := range kubeletsim.StatefulSet(name) {
		m.Create(object)
	}
	Must(m.t, kubeletsim.RunStatefulPod(m.t.Context(), m.Client, name, m.Name))
	return name
}

// Attachment returns a VolumeAttachment of the member's Node, or nil.
func (m *Member) Attachment() *storagev1.VolumeAttachment {
	m.t.Helper()
	attachment, err := kubeletsim.Attachment(m.t.Context(), m.Client, m.Name)
	Must(m.t, err)
	return attachment
}
