package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"nodecleanup.dev/node-cleanup/internal/text"
)

// refusals gathers the pods whose eviction was refused, by cause.
type refusals struct {
	// budgets are by namespace, and listed once.
	budgets map[string][]*policyv1.PodDisruptionBudget
	pods    map[string][]string
	// firm holds, by namespace and cause, whether it was a budget that refused.
	firm map[string]bool
}

func newRefusals() refusals {
	return refusals{budgets: map[string][]*policyv1.PodDisruptionBudget{}, pods: map[string][]string{}, firm: map[string]bool{}}
}

// add names the budgets that cover a pod, which the API server does not when there are several.
func (r refusals) add(ctx context.Context, c *Client, pod metav1.ObjectMeta, cause error) {
	if _, listed := r.budgets[pod.Namespace]; !listed {
		r.budgets[pod.Namespace] = nil
		// Without the list, the API server's own words have to do.
		_ = Each(ctx, c.Clientset.PolicyV1().PodDisruptionBudgets(pod.Namespace).List, metav1.ListOptions{}, func(budget *policyv1.PodDisruptionBudget) {
			r.budgets[pod.Namespace] = append(r.budgets[pod.Namespace], budget)
		})
	}
	by := cmp.Or(r.guards(pod), fmt.Sprintf("the API server (%s)", text.Clip(text.Line(cause.Error()), 200)))
	r.pods[by] = append(r.pods[by], pod.Namespace+"/"+pod.Name)
	// Any other refusal, such as a webhook's, may be about this pod alone.
	r.firm[pod.Namespace+by] = apierrors.HasStatusCause(cause, policyv1.DisruptionBudgetCause)
}

// withoutGuarded counts each pod as refused whose budget has refused another, and returns the rest.
func (r refusals) withoutGuarded(pods []metav1.ObjectMeta) []metav1.ObjectMeta {
	var rest []metav1.ObjectMeta
	for _, pod := range pods {
		by := r.guards(pod)
		if r.firm[pod.Namespace+by] {
			r.pods[by] = append(r.pods[by], pod.Namespace+"/"+pod.Name)
		} else {
			rest = append(rest, pod)
		}
	}
	return rest
}

// guards names those of the listed budgets that cover a pod, or is empty.
func (r refusals) guards(pod metav1.ObjectMeta) string {
	var covering []string
	for _, budget := range r.budgets[pod.Namespace] {
		if selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, budget.Name)
		}
	}
	if slices.Sort(covering); len(covering) == 0 {
		return ""
	}
	return "PodDisruptionBudget " + strings.Join(covering, " and ")
}

func (r refusals) describe() (refused []string) {
	for _, by := range slices.Sorted(maps.Keys(r.pods)) {
		refused = append(refused, fmt.Sprintf("%s refuses to let %s go", by, text.List(r.pods[by], 2)))
	}
	return refused
}
