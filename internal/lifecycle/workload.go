package lifecycle

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/leftovers"
)

// Workload is what is still bound to a Node.
type Workload struct {
	// Evictable are the pods that a drain has yet to evict.
	Evictable []metav1.ObjectMeta
	// Attachments, LocalVolumes and StuckPods name the attached and the local volumes by their claims, and the pods with finalizers.
	Attachments, LocalVolumes, StuckPods []string
	// Terminating names the pods that are deleted, and still there.
	Terminating []string
	// Stateful names the unfinished pods that must not run twice, whether or not they have an attachment.
	Stateful []string
	// ControlPlanePods names the mirror pods of etcd and the API server.
	ControlPlanePods []string
	// Inventory holds the objects themselves, for the record's leftovers.
	Inventory leftovers.Inventory
}

// Evictions is the outcome of one round over a Node's pods, or of its batches so far.
type Evictions struct {
	// Refused names each budget, or other cause, that keeps pods from going.
	Refused []string
	// Unanswered are the pods whose eviction got no answer in time, and Unasked those that the round has yet to reach.
	Unanswered, Unasked []metav1.ObjectMeta
	StartedAt           time.Time
	Batches             int
}

// UnfinishedError is how a batch of evictions says which of its pods were neither let go nor refused.
type UnfinishedError struct {
	Unanswered, Unasked []metav1.ObjectMeta
}

func (e *UnfinishedError) Error() string {
	return fmt.Sprintf("%d evictions got no answer, and %d were not asked for", len(e.Unanswered), len(e.Unasked))
}
