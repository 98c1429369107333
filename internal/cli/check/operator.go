package check

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/kube"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkOperator(ctx context.Context) error {
	note := c.report.about("Operator")
	noteLiveness(note, c.operator)
	if c.operator.DryRun {
		note(Warning, "It runs with --dry-run, so every policy only reports. Remove that flag to let the policies' own modes apply.")
	}
	return c.checkRights(ctx, note)
}

func noteLiveness(note noter, operator kube.Operator) {
	switch {
	case operator.Leader != "":
		note(OK, "It runs, and %s leads.", operator.Leader)
	case operator.Liveness == kube.Running:
		note(OK, "The Deployment %s/%s is available.", operator.Namespace, operator.Deployment)
	case operator.Liveness == kube.Unseen:
		note(Warning, "Neither a Deployment nor a leader's Lease is to be seen in %s. "+
			"If the operator is elsewhere, name its namespace with --namespace.", operator.Namespace)
	case operator.LastSeen.IsZero():
		note(Failed, "It is not running. To see why, run: %s", operator.PodsCommand())
	default:
		note(Failed, "It has not run since %s. To see why, run: %s", text.Time(operator.LastSeen), operator.PodsCommand())
	}
}

func (c *checker) checkRights(ctx context.Context, note noter) error {
	operator := c.operator
	if operator.ServiceAccount == "" {
		note(Skipped, "Its rights were not reviewed, as no Deployment names its ServiceAccount.")
		return nil
	}

	needed := slices.Concat(kube.RightsToDelete(), rightsToRun(operator.Namespace))
	missing, err := c.Missing(ctx, operator, needed)
	if apierrors.IsForbidden(err) {
		note(Skipped, "Its rights were not reviewed, as you may not create SubjectAccessReviews.")
		return nil
	}
	if err != nil {
		return err
	}

	account := operator.Namespace + "/" + operator.ServiceAccount
	if len(missing) > 0 {
		note(Failed, "The ServiceAccount %s may not %s. Apply its RBAC again, with kustomize or Helm.", account, text.List(missing, 8))
	} else {
		note(OK, "The ServiceAccount %s has the rights that it needs.", account)
	}
	c.missingToKeepLeases, err = c.Missing(ctx, operator, kube.RightsToKeepLeases())
	if err != nil {
		return err
	}
	c.missingToDeleteClaims, err = c.Missing(ctx, operator, kube.RightsToDeleteClaims())
	if err != nil {
		return err
	}
	c.missingToRestore, err = c.Missing(ctx, operator, kube.RightsToRestore())
	return err
}

// rightsToRun lists the rights that the operator needs besides those for a deletion.
func rightsToRun(namespace string) []kube.Right {
	var rights []kube.Right
	need := func(right kube.Right, verbs ...string) {
		for _, verb := range verbs {
			right.Verb = verb
			rights = append(rights, right)
		}
	}
	const coordination = "coordination.k8s.io"
	ours := v1alpha1.GroupVersion.Group
	need(kube.Right{Resource: "nodes"}, "get", "list", "watch")
	need(kube.Right{Group: ours, Resource: "nodecleanuppolicies"}, "list", "watch")
	need(kube.Right{Group: ours, Resource: "nodecleanuppolicies", Subresource: "status"}, "update")
	need(kube.Right{Group: ours, Resource: "nodecleanups"}, "list", "watch", "create", "update", "delete")
	need(kube.Right{Group: ours, Resource: "nodecleanups", Subresource: "status"}, "update")
	need(kube.Right{Group: "events.k8s.io", Resource: "events"}, "create")
	need(kube.Right{Resource: "secrets", Namespace: namespace}, "list", "watch")
	need(kube.Right{Resource: "configmaps", Namespace: namespace}, "create")
	need(kube.Right{Resource: "configmaps", Namespace: namespace, Name: kube.MemoryName}, "get", "update")
	need(kube.Right{Group: coordination, Resource: "leases"}, "list")
	need(kube.Right{Group: coordination, Resource: "leases", Namespace: namespace, Name: kube.OperatorName}, "update")
	return rights
}
