package controlplane

import (
	"context"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// Right is one thing that a user may be allowed to do.
type Right = authorizationv1.ResourceAttributes

// Each of these stands for one of the two roles that an install can do without.
var (
	RightToRestore    = Right{Verb: "create", Resource: "nodes"}
	RightToKeepLeases = Right{Verb: "patch", Group: "coordination.k8s.io", Resource: "leases", Namespace: corev1.NamespaceNodeLease}
)

// ServiceAccountUser returns the name by which the API server knows a ServiceAccount.
func ServiceAccountUser(namespace, name string) string {
	return "system:serviceaccount:" + namespace + ":" + name
}

// AwaitAllowed waits until the user has those rights. The API server authorizes from a cache,
// so a role or a binding takes effect some time after its write has returned.
func (c *Cluster) AwaitAllowed(ctx context.Context, user string, rights ...Right) error {
	for _, right := range rights {
		question := authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &right}
		if err := c.awaitReview(ctx, question, isAllowed); err != nil {
			return fmt.Errorf("waiting until %s may %s %s: %w", user, right.Verb, right.Resource, err)
		}
	}
	return nil
}

// AwaitAllowedPath waits until the user may get a path that is no resource.
func (c *Cluster) AwaitAllowedPath(ctx context.Context, user, path string) error {
	question := authorizationv1.SubjectAccessReviewSpec{User: user, NonResourceAttributes: &authorizationv1.NonResourceAttributes{Verb: "get", Path: path}}
	if err := c.awaitReview(ctx, question, isAllowed); err != nil {
		return fmt.Errorf("waiting until %s may get %s: %w", user, path, err)
	}
	return nil
}

// AwaitDenied waits until the user has lost that right.
func (c *Cluster) AwaitDenied(ctx context.Context, user string, right Right) error {
	question := authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: &right}
	if err := c.awaitReview(ctx, question, isDenied); err != nil {
		return fmt.Errorf("waiting until %s may no longer %s %s: %w", user, right.Verb, right.Resource, err)
	}
	return nil
}

func isAllowed(review *authorizationv1.SubjectAccessReview) bool { return review.Status.Allowed }

func isDenied(review *authorizationv1.SubjectAccessReview) bool { return !review.Status.Allowed }

func (c *Cluster) awaitReview(ctx context.Context, question authorizationv1.SubjectAccessReviewSpec, isAwaited func(*authorizationv1.SubjectAccessReview) bool) error {
	const askAtOnce = true
	reviews := c.Clientset.AuthorizationV1().SubjectAccessReviews()
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, askAtOnce, func(ctx context.Context) (bool, error) {
		review, err := reviews.Create(ctx, &authorizationv1.SubjectAccessReview{Spec: question}, metav1.CreateOptions{})
		if err != nil {
			return false, err
		}
		return isAwaited(review), nil
	})
}
