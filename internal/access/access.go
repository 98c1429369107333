// Package access finds out what the operator's role lacks, before it matters.
package access

import (
	"context"
	"fmt"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Right is one thing that the operator must be allowed to do.
type Right = authorizationv1.ResourceAttributes

// ToDelete lists the rights that a drain and a delete need.
func ToDelete() []Right {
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

// ToRestore lists the rights that a restore needs.
func ToRestore() []Right { return []Right{{Verb: "create", Resource: "nodes"}} }

// Describe words a right, as in "delete nodes".
func Describe(right Right) string {
	if right.Subresource != "" {
		return right.Verb + " " + right.Resource + "/" + right.Subresource
	}
	return right.Verb + " " + right.Resource
}

// Review says whether a right is granted.
type Review func(ctx context.Context, right Right) (bool, error)

// Own reviews the rights of the client's own identity.
func Own(clientset kubernetes.Interface) Review {
	return func(ctx context.Context, right Right) (bool, error) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		review, err := clientset.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
}

// Checker remembers which of some rights are missing.
type Checker struct {
	Rights []Right
	Review Review
	Now    func() time.Time
	// OnChange, if set, is called when the outcome differs from the last one.
	OnChange func()

	mu        sync.Mutex
	checkedAt time.Time
	missing   []string
}

// Missing describes the rights that are not granted, as of no longer ago than maxAge.
func (c *Checker) Missing(ctx context.Context, maxAge time.Duration) ([]string, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.checkedAt.IsZero() && c.Now().Sub(c.checkedAt) < maxAge {
		return c.missing, nil
	}
	var missing []string
	for _, right := range c.Rights {
		allowed, err := c.Review(ctx, right)
		if err != nil {
			return nil, fmt.Errorf("checking the right to %s: %w", Describe(right), err)
		}
		if !allowed {
			missing = append(missing, Describe(right))
		}
	}
	if c.OnChange != nil && len(missing) != len(c.missing) {
		c.OnChange()
	}
	c.missing, c.checkedAt = missing, c.Now()
	return missing, nil
}
