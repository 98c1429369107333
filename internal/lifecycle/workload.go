package lifecycle

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
}

// Evictions is the outcome of evicting a Node's pods.
type Evictions struct {
	// Refused names each budget, or other cause, that keeps pods from going.
	Refused []string
}
