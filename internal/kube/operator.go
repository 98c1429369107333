package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
	"nodecleanup.dev/node-cleanup/internal/policy"
)

const (
	// DefaultNamespace is where the manifests and the chart put the operator.
	DefaultNamespace = "node-cleanup-system"
	// OperatorName is the operator's label value, and the name of its leader Lease.
	OperatorName = "node-cleanup"
	// Label selects the operator's Deployment and pods.
	Label = "app.kubernetes.io/name=" + OperatorName
)

// Liveness is whether the operator runs.
type Liveness uint8

// The states of the operator.
const (
	// Unseen means that there is no sign either way, as with an operator that runs outside the cluster with no leader election.
	Unseen Liveness = iota
	Running
	Stopped
)

// Operator is what the user can see of the operator.
type Operator struct {
	Namespace string
	// Deployment and ServiceAccount are empty if no Deployment was found.
	Deployment, ServiceAccount string
	// DryRun is true if it runs with --dry-run.
	DryRun   bool
	Liveness Liveness
	// Leader holds the leader Lease, which was last renewed at LastSeen.
	Leader   string
	LastSeen time.Time
}

// Operator finds the operator. What the user may not read is left out.
func (c *Client) Operator(ctx context.Context) (Operator, error) {
	c.Progress("Looking for the operator")
	list, err := c.Clientset.AppsV1().Deployments(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label})
	if err != nil && !apierrors.IsForbidden(err) {
		return Operator{}, fmt.Errorf("looking for the operator's Deployment: %w", err)
	}
	operator, deployment := Operator{Namespace: cmp.Or(c.Namespace, DefaultNamespace)}, (*appsv1.Deployment)(nil)
	if err == nil && len(list.Items) > 0 {
		deployment = &list.Items[0]
		if other := list.Items[len(list.Items)-1].Namespace; other != deployment.Namespace {
			return Operator{}, fmt.Errorf("both %s and %s hold a node-cleanup Deployment; choose one with --namespace", deployment.Namespace, other)
		}
		operator.Namespace = deployment.Namespace
	}
	lease, err := c.Clientset.CoordinationV1().Leases(operator.Namespace).Get(ctx, OperatorName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		lease = nil
	} else if err != nil {
		return Operator{}, fmt.Errorf("reading the leader's Lease: %w", err)
	}
	operator.describe(deployment, lease, time.Now())
	return operator, nil
}

func (o *Operator) describe(deployment *appsv1.Deployment, lease *coordinationv1.Lease, now time.Time) {
	if deployment != nil {
		pod := deployment.Spec.Template.Spec
		o.Deployment, o.ServiceAccount, o.Liveness = deployment.Name, cmp.Or(pod.ServiceAccountName, "default"), Stopped
		for _, container := range pod.Containers {
			o.DryRun = o.DryRun || slices.Contains(container.Args, "--dry-run") || slices.Contains(container.Args, "--dry-run=true")
		}
		if deployment.Status.AvailableReplicas > 0 {
			o.Liveness = Running
		}
	}
	if lease != nil {
		reading := nodes.LeaseFrom(lease)
		o.LastSeen, o.Liveness = reading.RenewTime, Stopped
		if holder := lease.Spec.HolderIdentity; holder != nil && *holder != "" && reading.Recent(now) {
			o.Leader, o.Liveness = *holder, Running
		}
	}
}

// Resolve prepares policies as this operator would.
func (o Operator) Resolve(objects []v1alpha1.NodeCleanupPolicy) policy.Set {
	policies := make([]*policy.Policy, len(objects))
	for i := range objects {
		object := &objects[i]
		policies[i] = policy.Resolve(object, o.DryRun)
		// An operator whose Deployment we cannot see shows its --dry-run only in the status.
		reportsOnly := object.Status.Mode == v1alpha1.ModeDryRun && object.Status.ObservedGeneration == object.Generation
		if o.Deployment == "" && reportsOnly && policies[i].Mode != v1alpha1.ModeDryRun {
			policies[i] = policy.Resolve(object, true)
		}
	}
	return policy.NewSet(policies...)
}

// Missing describes those of the rights that the operator's ServiceAccount lacks.
func (c *Client) Missing(ctx context.Context, operator Operator, rights []Right) ([]string, error) {
	c.Progress("Reviewing the operator's rights")
	review := func(ctx context.Context, right Right) (bool, error) {
		outcome, err := c.Clientset.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               serviceaccount.MakeUsername(operator.Namespace, operator.ServiceAccount),
			Groups:             append(serviceaccount.MakeGroupNames(operator.Namespace), user.AllAuthenticated),
			ResourceAttributes: &right,
		}}, metav1.CreateOptions{})
		return err == nil && outcome.Status.Allowed, err
	}
	return missing(ctx, rights, review)
}

// Warning says that the operator is not running, or is empty.
func (o Operator) Warning() string {
	if o.Liveness != Stopped {
		return ""
	}
	return "The operator is not running, so no record is kept up to date and no Node is deleted. To see why, run: " + o.PodsCommand()
}

// PodsCommand shows the operator's pods.
func (o Operator) PodsCommand() string {
	return fmt.Sprintf("kubectl -n %s describe pods -l %s", o.Namespace, Label)
}
