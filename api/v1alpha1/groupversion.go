// Package v1alpha1 holds the nodecleanup.dev/v1alpha1 API: the NodeCleanupPolicy
// and NodeCleanup kinds, and the annotations, reasons and holds that go with them.
//
// +kubebuilder:object:generate=true
// +groupName=nodecleanup.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of both kinds.
var GroupVersion = schema.GroupVersion{Group: "nodecleanup.dev", Version: "v1alpha1"}

// AddToScheme registers both kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeCleanupPolicy{}, &NodeCleanupPolicyList{},
		&NodeCleanup{}, &NodeCleanupList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
