package check

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/access"
	"nodecleanup.dev/node-cleanup/internal/cluster"
	"nodecleanup.dev/node-cleanup/internal/memorystore"
	"nodecleanup.dev/node-cleanup/internal/text"
)

func (c *checker) checkOperator(ctx context.Context) error {
	note, operator := c.report.about("Operator"), c.operator
	switch {
	case operator.Leader != "":
		note(OK, "It runs, and %s leads.", operator.Leader)
	case operator.Liveness == cluster.Running:
		note(OK, "The Deployment %s/%s is available.", operator.Namespace, operator.Deployment)
	case operator.Liveness == cluster.Unseen:
		note(Warning, "Neither a Deployment nor a leader's Lease is to be seen in %s. If the operator is elsewhere, name its namespace with --namespace.", operator.Namespace)
	case operator.LastSeen.IsZero():
		note(Failed, "It is not running. To see why, run: %s", operator.PodsCommand())
	default:
		note(Failed, "It has not run since %s. To see why, run: %s", text.Time(operator.LastSeen), operator.PodsCommand())
	}
	if operator.DryRun {
		note(Warning, "It runs with --dry-run, so every policy only reports. Remove that flag to let the policies' own modes apply.")
	}
	if operator.ServiceAccount == "" {
		note(Skipped, "Its rights were not reviewed, as no Deployment names its ServiceAccount.")
		return nil
	}

	account := operator.Namespace + "/" + operator.ServiceAccount
	missing, err := c.Missing(ctx, operator, append(access.ToDelete(), toRun(operator.Namespace)...))
	switch {
	case apierrors.IsForbidden(err):
		note(Skipped, "Its rights were not reviewed, as you may not create SubjectAccessReviews.")
		return nil
	case err != nil:
		return err
	case len(missing) > 0:
		note(Failed, "The ServiceAccount %s may not %s. Apply its RBAC again, with kustomize or Helm.", account, text.List(missing, 8))
	default:
		note(OK, "The ServiceAccount %s has the rights that it needs.", account)
	}
	c.missingToRestore, err = c.Missing(ctx, operator, access.ToRestore())
	return err
}

// toRun lists the rights that the operator needs besides those for a deletion.
func toRun(namespace string) []access.Right {
	var rights []access.Right
	need := func(right access.Right, verbs ...string) {
		for _, right.Verb = range verbs {
			rights = append(rights, right)
		}
	}
	const coordination = "coordination.k8s.io"
	ours := v1alpha1.GroupVersion.Group
	need(access.Right{Resource: "nodes"}, "get", "list", "watch")
	need(access.Right{Group: ours, Resource: "nodecleanuppolicies"}, "list", "watch")
	need(access.Right{Group: ours, Resource: "nodecleanuppolicies", Subresource: "status"}, "update")
	need(access.Right{Group: ours, Resource: "nodecleanups"}, "list", "watch", "create", "update", "delete")
	need(access.Right{Group: ours, Resource: "nodecleanups", Subresource: "status"}, "update")
	need(access.Right{Group: "events.k8s.io", Resource: "events"}, "create")
	need(access.Right{Resource: "secrets", Namespace: namespace}, "list", "watch")
	need(access.Right{Resource: "configmaps", Namespace: namespace}, "create")
	need(access.Right{Resource: "configmaps", Namespace: namespace, Name: memorystore.Name}, "get", "update")
	need(access.Right{Group: coordination, Resource: "leases"}, "list")
	need(access.Right{Group: coordination, Resource: "leases", Namespace: namespace, Name: cluster.Name}, "update")
	return rights
}
