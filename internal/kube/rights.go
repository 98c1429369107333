package kube

import (
	"context"
	"fmt"
	"path"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Right is one thing that the operator must be allowed to do.
type Right = authorizationv1.ResourceAttributes

// RightsToDelete lists the rights that a drain and a delete need.
func RightsToDelete() []Right {
	return []Right{
		{Verb: "patch", Resource: "nodes"},
		{Verb: "delete", Resource: "nodes"},
		{Verb: "get", Group: "coordination.k8s.io", Resource: "leases", Namespace: corev1.NamespaceNodeLease},
		{Verb: "list", Resource: "pods"},
		{Verb: "create", Resource: "pods", Subresource: "eviction"},
		{Verb: "list", Resource: "persistentvolumes"},
		{Verb: "list", Group: "storage.k8s.io", Resource: "volumeattachments"},
	}
}

// RightsToKeepLeases lists the rights that it takes to keep a deleted Node's Lease, and to see it renewed.
func RightsToKeepLeases() []Right {
	var rights []Right
	for _, verb := range []string{"watch", "create", "patch"} {
		rights = append(rights, Right{Verb: verb, Group: "coordination.k8s.io", Resource: "leases", Namespace: corev1.NamespaceNodeLease})
	}
	return rights
}

// RightsToDeleteClaims lists the rights that deleteLocalClaims needs.
func RightsToDeleteClaims() []Right {
	return []Right{
		{Verb: "get", Group: "apps", Resource: "statefulsets"},
		{Verb: "list", Resource: "persistentvolumeclaims"},
		{Verb: "delete", Resource: "persistentvolumeclaims"},
		{Verb: "get", Resource: "persistentvolumes"},
		{Verb: "patch", Resource: "persistentvolumes"},
	}
}

// RightsToRestore lists the rights that a restore needs.
func RightsToRestore() []Right { return []Right{{Verb: "create", Resource: "nodes"}} }

// MayI says whether the client's own identity has a right.
func (c *Client) MayI(ctx context.Context, right Right) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	review, err := c.Clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}

// missing words the rights that are not granted, as in "delete nodes".
func missing(ctx context.Context, rights []Right, granted func(context.Context, Right) (bool, error)) (lacking []string, _ error) {
	for _, right := range rights {
		words := right.Verb + " " + path.Join(right.Resource, right.Subresource)
		allowed, err := granted(ctx, right)
		if err != nil {
			return nil, fmt.Errorf("checking the right to %s: %w", words, err)
		}
		if !allowed {
			lacking = append(lacking, words)
		}
	}
	return lacking, nil
}

// OwnRights remembers which of some rights the client lacks.
type OwnRights struct {
	Client *Client
	Rights []Right
	// OnChange, if set, is called when the outcome differs from the last one.
	OnChange func()

	mu        sync.Mutex
	checkedAt time.Time
	missing   []string
}

// Missing describes the rights that are not granted, as of no longer ago than maxAge.
func (r *OwnRights) Missing(ctx context.Context, maxAge time.Duration) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.Client.seen.now().Sub(r.checkedAt) < maxAge {
		return r.missing, nil
	}
	lacking, err := missing(ctx, r.Rights, r.Client.MayI)
	if err != nil {
		return nil, err
	}
	if r.OnChange != nil && !slices.Equal(lacking, r.missing) {
		r.OnChange()
	}
	r.missing = lacking
	r.checkedAt = r.Client.seen.now()
	return lacking, nil
}
