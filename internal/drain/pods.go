package drain

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"nodecleanup.dev/node-cleanup/internal/fleet"
	"nodecleanup.dev/node-cleanup/internal/text"
)

// Pods are the pods that are bound to one Node.
type Pods struct {
	// Evictable leaves out DaemonSet and mirror pods, and those that are terminating already.
	Evictable []metav1.ObjectMeta
	// Stuck names those that a finalizer will keep.
	Stuck []string
}

// PodsOn lists a Node's pods.
func PodsOn(ctx context.Context, clientset kubernetes.Interface, node string) (Pods, error) {
	var pods Pods
	onNode := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", node).String()}
	err := fleet.Each(ctx, clientset.CoreV1().Pods(metav1.NamespaceAll).List, onNode, func(pod *corev1.Pod) {
		if len(pod.Finalizers) > 0 {
			pods.Stuck = append(pods.Stuck, fmt.Sprintf("Pod %s/%s with the finalizer %s", pod.Namespace, pod.Name, strings.Join(pod.Finalizers, ", ")))
		}
		_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
		owner := metav1.GetControllerOf(pod)
		if pod.DeletionTimestamp == nil && !mirror && (owner == nil || owner.Kind != "DaemonSet") {
			pods.Evictable = append(pods.Evictable, metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels})
		}
	})
	if err != nil {
		return Pods{}, fmt.Errorf("listing the pods on %s: %w", node, err)
	}
	return pods, nil
}

// Evict asks once for each pod's eviction, and says what refused. With trial nothing is changed.
func Evict(ctx context.Context, clientset kubernetes.Interface, pods []metav1.ObjectMeta, trial bool) (refused []string, err error) {
	for _, pod := range pods {
		eviction := &policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}},
		}
		if trial {
			eviction.DeleteOptions.DryRun = []string{metav1.DryRunAll}
		}
		// Left alone, the client would sit out a budget's Retry-After ten times.
		err := clientset.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").
			Body(eviction).MaxRetries(0).Do(ctx).Error()
		var status apierrors.APIStatus
		switch {
		case err == nil, apierrors.IsNotFound(err), apierrors.IsConflict(err):
			// A conflict means that the name has passed to a new pod.
		case errors.As(err, &status):
			refused = append(refused, refusal(ctx, clientset, pod, err))
		default:
			return nil, fmt.Errorf("evicting %s/%s: %w", pod.Namespace, pod.Name, err)
		}
	}
	return refused, nil
}

// refusal names the budgets that cover a pod, which the API server does not when there are several.
func refusal(ctx context.Context, clientset kubernetes.Interface, pod metav1.ObjectMeta, cause error) string {
	var budgets []string
	err := fleet.Each(ctx, clientset.PolicyV1().PodDisruptionBudgets(pod.Namespace).List, metav1.ListOptions{}, func(budget *policyv1.PodDisruptionBudget) {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			budgets = append(budgets, budget.Name)
		}
	})
	if err != nil || len(budgets) == 0 {
		return fmt.Sprintf("the eviction of %s/%s fails (%s)", pod.Namespace, pod.Name, text.Clip(text.Line(cause.Error()), 200))
	}
	slices.Sort(budgets)
	return fmt.Sprintf("PodDisruptionBudget %s refuses to let %s/%s go", strings.Join(budgets, " and "), pod.Namespace, pod.Name)
}
