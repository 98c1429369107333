package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Workload lists what is still bound to a Node. DaemonSet and mirror pods, and those that are terminating already, are not evictable.
func (c *Client) Workload(ctx context.Context, node *nodes.Node) (*lifecycle.Workload, error) {
	workload := &lifecycle.Workload{}
	evictable := map[podHealth][]metav1.ObjectMeta{}
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node.Name).String()}
	err := Each(ctx, c.Clientset.CoreV1().Pods(metav1.NamespaceAll).List, onNode, func(pod *corev1.Pod) {
		workload.Inventory.Bound.Add(pod)
		name := pod.Namespace + "/" + pod.Name
		if len(pod.Finalizers) > 0 {
			workload.StuckPods = append(workload.StuckPods, fmt.Sprintf("Pod %s with the finalizer %s", name, strings.Join(pod.Finalizers, ", ")))
		}
		if _, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; isMirror {
			if isControlPlanePod(pod) {
				workload.ControlPlanePods = append(workload.ControlPlanePods, name)
			}
			return
		}
		if isControlledBy(pod, "DaemonSet") {
			return
		}
		if isStateful(pod) {
			workload.Stateful = append(workload.Stateful, "the pod "+name)
		}
		if pod.DeletionTimestamp != nil {
			workload.Terminating = append(workload.Terminating, "the pod "+name)
			return
		}
		health := healthOf(pod)
		evictable[health] = append(evictable[health], metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels})
	})
	if err != nil {
		return nil, fmt.Errorf("listing the pods on %s: %w", node.Name, err)
	}
	// In this order, a budget that refuses one pod also refuses all of its pods that follow.
	workload.Evictable = slices.Concat(evictable[podNotRunning], evictable[podNotReady], evictable[podReady])
	return workload, c.addVolumes(ctx, node, workload)
}

func isControlledBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == kind
}

// isControlPlanePod says whether a mirror pod is that of etcd or the API server.
// kubeadm and RKE2 give it the label component, and Talos k8s-app. The kubelet names it after its manifest and the Node.
// Names must match in full, as some workers run a kube-apiserver-proxy.
func isControlPlanePod(pod *corev1.Pod) bool {
	manifest := strings.TrimSuffix(pod.Name, "-"+pod.Spec.NodeName)
	names := []string{pod.Labels["component"], pod.Labels["k8s-app"], manifest}
	return slices.Contains(names, "etcd") || slices.Contains(names, "kube-apiserver")
}

// podHealth decides how firmly a PodDisruptionBudget holds a pod. The healthier the pod, the sooner its eviction is refused.
type podHealth int

const (
	podNotRunning podHealth = iota
	podNotReady
	podReady
)

func healthOf(pod *corev1.Pod) podHealth {
	if pod.Status.Phase != corev1.PodRunning && pod.Status.Phase != corev1.PodUnknown {
		return podNotRunning
	}
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
			return podReady
		}
	}
	return podNotReady
}

// isStateful says whether a second copy of the pod could write to what the first still writes to.
// A terminating pod counts: its kubelet has not heard of the deletion, and its StatefulSet waits only for the pod's object to go.
func isStateful(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	return isControlledBy(pod, "StatefulSet") || slices.ContainsFunc(pod.Spec.Volumes, isWritableStorage)
}

// isWritableStorage says whether the volume's data outlives the pod, and may be written. The API server allows a volume only one source.
func isWritableStorage(volume corev1.Volume) bool {
	switch {
	case volume.PersistentVolumeClaim != nil:
		return !volume.PersistentVolumeClaim.ReadOnly
	case volume.NFS != nil:
		return !volume.NFS.ReadOnly
	case volume.CSI != nil:
		return volume.CSI.ReadOnly == nil || !*volume.CSI.ReadOnly
	case volume.ISCSI != nil:
		return !volume.ISCSI.ReadOnly
	case volume.FC != nil:
		return !volume.FC.ReadOnly
	case volume.AzureFile != nil:
		return !volume.AzureFile.ReadOnly
	case volume.FlexVolume != nil:
		return !volume.FlexVolume.ReadOnly
	default:
		return false
	}
}
