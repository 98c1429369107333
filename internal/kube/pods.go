package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Workload lists what is still bound to a Node. DaemonSet and mirror pods, and those that are terminating already, are not evictable.
func (c *Client) Workload(ctx context.Context, node *nodes.Node) (*lifecycle.Workload, error) {
	workload := &lifecycle.Workload{}
	var byGuard [3][]metav1.ObjectMeta
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()}
	err := Each(ctx, c.Clientset.CoreV1().Pods(metav1.NamespaceAll).List, onNode, func(pod *corev1.Pod) {
		if len(pod.Finalizers) > 0 {
			workload.StuckPods = append(workload.StuckPods, fmt.Sprintf("Pod %s/%s with the finalizer %s", pod.Namespace, pod.Name, strings.Join(pod.Finalizers, ", ")))
		}
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		if mirror {
			if isControlPlanePod(pod) {
				workload.ControlPlanePods = append(workload.ControlPlanePods, pod.Namespace+"/"+pod.Name)
			}
			return
		}
		owner := metav1.GetControllerOf(pod)
		if owner != nil && owner.Kind == "DaemonSet" {
			return
		}
		if isStateful(pod) {
			workload.Stateful = append(workload.Stateful, "the pod "+pod.Namespace+"/"+pod.Name)
		}
		if pod.DeletionTimestamp != nil {
			workload.Terminating = append(workload.Terminating, "the pod "+pod.Namespace+"/"+pod.Name)
		} else {
			byGuard[guardOf(pod)] = append(byGuard[guardOf(pod)], metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels})
		}
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pods on %s: %w", node.Name, err)
	}
	workload.Evictable = slices.Concat(byGuard[:]...)
	return workload, c.addVolumes(ctx, node, workload)
}

// isControlPlanePod says whether a mirror pod is that of etcd or the API server.
// kubeadm and RKE2 give it the label component, and Talos k8s-app. The kubelet names it after its manifest and the Node.
// Names must match in full, as some workers run a kube-apiserver-proxy.
func isControlPlanePod(pod *corev1.Pod) bool {
	manifest := strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	names := []string{pod.Labels["component"], pod.Labels["k8s-app"], manifest}
	return slices.Contains(names, "etcd") || slices.Contains(names, "kube-apiserver")
}

// guardOf ranks pods by how firmly a budget holds them. In that order, one that refuses a pod also refuses its later ones.
func guardOf(pod *corev1.Pod) int {
	switch {
	case pod.Status.Phase != corev1.PodRunning && pod.Status.Phase != corev1.PodUnknown:
		return 0
	case !slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue }):
		return 1
	}
	return 2
}

// isStateful says whether a second copy of the pod could write to what the first still writes to.
// A terminating one counts: its kubelet has not heard of that, and its StatefulSet waits only for the pod's object to go.
func isStateful(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == "StatefulSet" || slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.PersistentVolumeClaim != nil && !v.PersistentVolumeClaim.ReadOnly || v.NFS != nil && !v.NFS.ReadOnly || v.CSI != nil && !ptr.Deref(v.CSI.ReadOnly, false) ||
			v.ISCSI != nil && !v.ISCSI.ReadOnly || v.FC != nil && !v.FC.ReadOnly || v.AzureFile != nil && !v.AzureFile.ReadOnly || v.FlexVolume != nil && !v.FlexVolume.ReadOnly
	})
}
