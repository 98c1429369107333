package kube

import (
	"context"
	"fmt"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

// maxParallelPodLists is how many Nodes' pods are listed at a time.
const maxParallelPodLists = 16

// Owner is what a person knows a pod by: its controller, or the pod itself if it has none.
type Owner struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// OwnersOfPods returns, for each of those Nodes, the owner of each pod that is bound to it and that nothing has replaced.
func (c *Client) OwnersOfPods(ctx context.Context, nodeNames []string) ([][]Owner, error) {
	owners := make([][]Owner, len(nodeNames))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelPodLists)
	for i, name := range nodeNames {
		group.Go(func() error {
			// The API server's cache has an index by Node, and answers for this resourceVersion with no call to etcd.
			onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String(), ResourceVersion: "0"}
			return Each(ctx, c.Clientset.CoreV1().Pods(metav1.NamespaceAll).List, onNode, func(pod *corev1.Pod) {
				if isDownWithItsNode(pod) {
					owners[i] = append(owners[i], ownerOf(pod))
				}
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("listing the pods: %w", err)
	}
	return owners, nil
}

func isDownWithItsNode(pod *corev1.Pod) bool {
	_, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if isMirror || isControlledBy(pod, "DaemonSet") {
		return false
	}
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	// A ReplicaSet makes a new pod as soon as the old one is evicted. A StatefulSet waits until that has gone.
	return pod.DeletionTimestamp == nil || !isControlledBy(pod, "ReplicaSet")
}

func ownerOf(pod *corev1.Pod) Owner {
	controller := metav1.GetControllerOf(pod)
	if controller == nil {
		return Owner{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name}
	}
	// A Deployment names each of its ReplicaSets after itself and the hash of the pods' template.
	deployment, isOfDeployment := strings.CutSuffix(controller.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if controller.Kind == "ReplicaSet" && isOfDeployment {
		return Owner{Kind: "Deployment", Namespace: pod.Namespace, Name: deployment}
	}
	return Owner{Kind: controller.Kind, Namespace: pod.Namespace, Name: controller.Name}
}
