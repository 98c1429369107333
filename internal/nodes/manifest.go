package nodes

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

// Manifest returns, as JSON, what it takes to create the Node again and to look
// its machine up. The manifest leaves out our marks and the taints that follow from the Node's state.
func Manifest(node *corev1.Node) []byte {
	kept := corev1.Node{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
		ObjectMeta: metav1.ObjectMeta{
			Name:              node.Name,
			UID:               node.UID,
			CreationTimestamp: node.CreationTimestamp,
			Labels:            node.Labels,
			Annotations:       maps.Clone(node.Annotations),
		},
		Spec: *node.Spec.DeepCopy(),
	}
	SetMarks(&kept, Marks{})
	kept.Spec.Taints = slices.DeleteFunc(kept.Spec.Taints, isStateTaint)

	info := node.Status.NodeInfo
	kept.Status.Addresses = node.Status.Addresses
	kept.Status.NodeInfo = corev1.NodeSystemInfo{
		MachineID:  info.MachineID,
		SystemUUID: info.SystemUUID,
		BootID:     info.BootID,
		OSImage:    info.OSImage,
	}
	for _, c := range node.Status.Conditions {
		if c.Type == corev1.NodeReady {
			kept.Status.Conditions = []corev1.NodeCondition{{
				Type:               c.Type,
				Status:             c.Status,
				Reason:             c.Reason,
				LastTransitionTime: c.LastTransitionTime,
			}}
		}
	}

	// A map encodes with sorted keys, as the API server returns them, so a stored manifest compares byte for byte.
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&kept) // A Node always converts and encodes.
	dropEmptyStatusFields(fields)
	manifest, _ := json.Marshal(fields)
	return manifest
}

// dropEmptyStatusFields drops the empty fields that a Node's status has no way to omit.
func dropEmptyStatusFields(node map[string]any) {
	status, _ := node["status"].(map[string]any)
	delete(status, "daemonEndpoints")

	info, _ := status["nodeInfo"].(map[string]any)
	maps.DeleteFunc(info, func(_ string, value any) bool { return value == "" })

	conditions, _ := status["conditions"].([]any)
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		maps.DeleteFunc(fields, func(_ string, value any) bool { return value == nil })
	}
}

// ParseManifest reads what Manifest wrote.
func ParseManifest(manifest []byte) (*corev1.Node, error) {
	node := &corev1.Node{}
	if err := json.Unmarshal(manifest, node); err != nil {
		return nil, fmt.Errorf("reading the Node's manifest: %w", err)
	}
	if node.Name == "" {
		return nil, errors.New("reading the Node's manifest: it has no name")
	}
	return node, nil
}

// Recorded returns a record's Node as it last was, or nil.
func Recorded(record *v1alpha1.NodeCleanup) *Node {
	if record == nil || record.Status.Manifest == nil {
		return nil
	}
	node, err := ParseManifest(record.Status.Manifest.Raw)
	if err != nil {
		return nil
	}
	summary := summarise(node)
	summary.WentUnseen = true
	summary.Manifest = record.Status.Manifest.Raw
	return summary
}

// isStateTaint says whether a controller sets the taint for the state that a Node is in. A restored Node must not start with such a taint.
func isStateTaint(taint corev1.Taint) bool {
	switch taint.Key {
	case taintShutdown, taintScalingDown, "DeletionCandidateOfClusterAutoscaler", TaintDisrupted:
		return true
	default:
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/")
	}
}
