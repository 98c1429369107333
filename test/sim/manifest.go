package sim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// This file turns a Node's summary into an object, and back.

// dedicated is the key of the label and of the taint that an administrator has given to each of the first Nodes.
const dedicated = "dedicated"

var (
	dedicatedTaint = corev1.Taint{Key: dedicated, Effect: corev1.TaintEffectNoSchedule}

	poolLabels = []nodes.Labels{
		nodes.NewLabels(map[string]string{"pool": "0"}),
		nodes.NewLabels(map[string]string{"pool": "1"}),
	}
	dedicatedPoolLabels = []nodes.Labels{
		nodes.NewLabels(map[string]string{"pool": "0", dedicated: "true"}),
		nodes.NewLabels(map[string]string{"pool": "1", dedicated: "true"}),
	}
)

// manifest holds what the engine needs of a Node after its deletion. It is written out here because nodes.Manifest would take most of a play's time.
func manifest(n *node) []byte {
	metadata := fmt.Sprintf(`{"name":%q,"uid":%q,"creationTimestamp":%q,"labels":{%s},"annotations":{%s}}`,
		n.Name, n.UID, n.Created.Format(time.RFC3339), labelFields(n), annotationFields(n))
	spec := fmt.Sprintf(`{"providerID":%q,"podCIDR":%q,"unschedulable":%t,"taints":[%s]}`, n.ProviderID, n.PodCIDRs, n.isCordonedByHand(), taintItems(n))
	status := fmt.Sprintf(`{"addresses":[{"type":"InternalIP","address":%q}],"nodeInfo":{"systemUUID":%q,"machineID":%q,"bootID":%q},"conditions":[%s]}`,
		n.Addresses[0], n.SystemUUID, n.MachineID, n.BootID, readyCondition(n))
	return fmt.Appendf(nil, `{"metadata":%s,"spec":%s,"status":%s}`, metadata, spec, status)
}

func labelFields(n *node) string {
	fields := `"pool":"` + strconv.Itoa(n.pool) + `"`
	if n.Labels.Has(dedicated) {
		fields += `,"` + dedicated + `":"true"`
	}
	return fields
}

func annotationFields(n *node) string {
	var fields []string
	if n.RestoredFrom != "" {
		fields = append(fields, fmt.Sprintf("%q:%q", v1alpha1.AnnotationRestoredFrom, n.RestoredFrom))
	}
	if n.OptOut.Always {
		fields = append(fields, fmt.Sprintf(`%q:"true"`, v1alpha1.AnnotationOptOut))
	}
	if !n.OptOut.Until.IsZero() {
		fields = append(fields, fmt.Sprintf("%q:%q", v1alpha1.AnnotationOptOutUntil, n.OptOut.Until.Format(time.RFC3339)))
	}
	return strings.Join(fields, ",")
}

func taintItems(n *node) string {
	if slices.Contains(n.Taints, dedicatedTaint) {
		return `{"key":"` + dedicated + `","effect":"NoSchedule"}`
	}
	return ""
}

var conditionStatuses = [...]string{nodes.Ready: "True", nodes.Unhealthy: "False", nodes.Silent: "Unknown"}

func readyCondition(n *node) string {
	if n.Health == nodes.NeverReported {
		return ""
	}
	return fmt.Sprintf(`{"type":"Ready","status":%q,"lastTransitionTime":%q}`, conditionStatuses[n.Health], n.Transition.Format(time.RFC3339))
}

// objectOf returns the Node as the API server has it.
func objectOf(n *node) *corev1.Node {
	object := must(nodes.ParseManifest(manifest(n)))
	nodes.SetMarks(object, n.Marks)
	return object
}

// poolOf returns the pool that a Node's label names.
func poolOf(summary *nodes.Node) int { return must(strconv.Atoi(summary.Labels.Get("pool"))) }
