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
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/utils/ptr"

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
	operator := Operator{Namespace: cmp.Or(c.Namespace, DefaultNamespace)}
	deployment, err := c.findDeployment(ctx)
	if err != nil {
		return Operator{}, err
	}
	if deployment != nil {
		operator.takeDeployment(deployment)
	}

	lease, err := c.Clientset.CoordinationV1().Leases(operator.Namespace).Get(ctx, OperatorName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return operator, nil
	}
	if err != nil {
		return Operator{}, fmt.Errorf("reading the leader's Lease: %w", err)
	}
	operator.takeLease(lease, time.Now())
	return operator, nil
}

// findDeployment returns nil if the operator has no Deployment, or the user may not list them.
func (c *Client) findDeployment(ctx context.Context) (*appsv1.Deployment, error) {
	list, err := c.Clientset.AppsV1().Deployments(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: Label})
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("looking for the operator's Deployment: %w", err)
	}
	if len(list.Items) == 0 {
		return nil, nil
	}
	// The API server sorts the list by namespace.
	first := &list.Items[0]
	last := &list.Items[len(list.Items)-1]
	if first.Namespace != last.Namespace {
		return nil, fmt.Errorf("both %s and %s hold a node-cleanup Deployment; choose one with --namespace", first.Namespace, last.Namespace)
	}
	return first, nil
}

func (o *Operator) takeDeployment(deployment *appsv1.Deployment) {
	pod := deployment.Spec.Template.Spec
	o.Namespace = deployment.Namespace
	o.Deployment = deployment.Name
	o.ServiceAccount = cmp.Or(pod.ServiceAccountName, "default")
	o.DryRun = slices.ContainsFunc(pod.Containers, hasDryRunFlag)
	o.Liveness = Stopped
	if deployment.Status.AvailableReplicas > 0 {
		o.Liveness = Running
	}
}

func hasDryRunFlag(container corev1.Container) bool {
	return slices.Contains(container.Args, "--dry-run") || slices.Contains(container.Args, "--dry-run=true")
}

// takeLease overrules the Deployment's liveness, since an available replica does nothing unless it leads.
func (o *Operator) takeLease(lease *coordinationv1.Lease, now time.Time) {
	reading := nodes.LeaseFrom(lease)
	o.LastSeen = reading.RenewTime
	o.Liveness = Stopped
	holder := ptr.Deref(lease.Spec.HolderIdentity, "")
	if holder != "" && reading.Recent(now) {
		o.Leader = holder
		o.Liveness = Running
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
			const forceDryRun = true
			policies[i] = policy.Resolve(object, forceDryRun)
		}
	}
	return policy.NewSet(policies...)
}

// Missing describes those of the rights that the operator's ServiceAccount lacks.
func (c *Client) Missing(ctx context.Context, operator Operator, rights []Right) ([]string, error) {
	c.Progress("Reviewing the operator's rights")
	isGranted := func(ctx context.Context, right Right) (bool, error) {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               serviceaccount.MakeUsername(operator.Namespace, operator.ServiceAccount),
			Groups:             append(serviceaccount.MakeGroupNames(operator.Namespace), user.AllAuthenticated),
			ResourceAttributes: &right,
		}}
		review, err := c.Clientset.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		if err != nil {
			return false, err
		}
		return review.Status.Allowed, nil
	}
	return missing(ctx, rights, isGranted)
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
