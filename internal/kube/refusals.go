package kube

import (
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
	// byBudget holds, by namespace and cause, whether it was a budget that refused.
	byBudget map[string]bool
}

func newRefusals() refusals {
	return refusals{
		budgets:  map[string][]*policyv1.PodDisruptionBudget{},
		pods:     map[string][]string{},
		byBudget: map[string]bool{},
	}
}

// add names the budgets that cover a pod, which the API server does not when there are several.
func (r refusals) add(ctx context.Context, c *Client, pod metav1.ObjectMeta, cause error) {
	if _, listed := r.budgets[pod.Namespace]; !listed {
		r.budgets[pod.Namespace] = c.listBudgets(ctx, pod.Namespace)
	}
	refuser := r.coveringBudgets(pod)
	if refuser == "" {
		refuser = fmt.Sprintf("the API server (%s)", text.Clip(text.Line(cause.Error()), 200))
	}
	r.pods[refuser] = append(r.pods[refuser], pod.Namespace+"/"+pod.Name)
	// Any other refusal, such as a webhook's, may be about this pod alone.
	r.byBudget[pod.Namespace+refuser] = apierrors.HasStatusCause(cause, policyv1.DisruptionBudgetCause)
}

// listBudgets returns the budgets that it could read. Without them, the API server's own words have to explain a refusal.
func (c *Client) listBudgets(ctx context.Context, namespace string) []*policyv1.PodDisruptionBudget {
	var budgets []*policyv1.PodDisruptionBudget
	api := c.Clientset.PolicyV1().PodDisruptionBudgets(namespace)
	_ = Each(ctx, api.List, metav1.ListOptions{}, func(budget *policyv1.PodDisruptionBudget) {
		budgets = append(budgets, budget)
	})
	return budgets
}

// withoutGuarded counts each pod as refused whose budget has refused another, and returns the rest.
func (r refusals) withoutGuarded(pods []metav1.ObjectMeta) []metav1.ObjectMeta {
	var rest []metav1.ObjectMeta
	for _, pod := range pods {
		refuser := r.coveringBudgets(pod)
		if r.byBudget[pod.Namespace+refuser] {
			r.pods[refuser] = append(r.pods[refuser], pod.Namespace+"/"+pod.Name)
		} else {
			rest = append(rest, pod)
		}
	}
	return rest
}

// coveringBudgets names those of the listed budgets that cover a pod, or is empty.
func (r refusals) coveringBudgets(pod metav1.ObjectMeta) string {
	var covering []string
	for _, budget := range r.budgets[pod.Namespace] {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		if err == nil && selector.Matches(labels.Set(pod.Labels)) {
			covering = append(covering, budget.Name)
		}
	}
	if len(covering) == 0 {
		return ""
	}
	slices.Sort(covering)
	return "PodDisruptionBudget " + strings.Join(covering, " and ")
}

func (r refusals) describe() (refused []string) {
	for _, refuser := range slices.Sorted(maps.Keys(r.pods)) {
		refused = append(refused, fmt.Sprintf("%s refuses to let %s go", refuser, text.List(r.pods[refuser], 2)))
	}
	return refused
}
