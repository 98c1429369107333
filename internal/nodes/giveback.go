package nodes

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/infra"
)

// IsSameInstallation says whether a Node has registered from the very machine and disk that an earlier one ran on.
func (n *Node) IsSameInstallation(earlier *Node) bool {
	if n.Name != earlier.Name {
		return false
	}
	// A reinstall keeps the systemUUID, and a cloned disk keeps the machineID, so both must be known.
	if n.SystemUUID == "" || n.MachineID == "" {
		return false
	}
	return infra.SameUUID(n.SystemUUID, earlier.SystemUUID) && n.MachineID == earlier.MachineID
}

// setByControllers holds the beginnings of the keys that Kubernetes, a network plugin or the operator puts on a Node.
// Those controllers set them again, and an old value could mislead them.
var setByControllers = []string{
	corev1.LabelHostname,
	corev1.LabelOSStable,
	corev1.LabelArchStable,
	corev1.LabelInstanceTypeStable,
	corev1.LabelWindowsBuild,
	"beta.kubernetes.io/",
	"failure-domain.beta.kubernetes.io/",
	"alpha.kubernetes.io/",
	"node.alpha.kubernetes.io/",
	"volumes.kubernetes.io/",
	"csi.volume.kubernetes.io/",
	"node.cloudprovider.kubernetes.io/",

	"flannel.alpha.coreos.com/",
	"k8s.ovn.org/node-",
	"network.cilium.io/",
	"projectcalico.org/IPv",

	v1alpha1.AnnotationRestoredFrom,
}

func isSetByAController(key string) bool {
	return slices.ContainsFunc(setByControllers, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// GiveBack adds to a Node the labels, annotations, taints and cordon that it lacks of an earlier Node's Manifest, and names them.
// It overwrites nothing.
func GiveBack(node, earlier *corev1.Node) (given []string) {
	for _, key := range addMissing(&node.Labels, earlier.Labels) {
		given = append(given, "the label "+key)
	}
	for _, taint := range earlier.Spec.Taints {
		isSet := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
		if !isSet && !isSetByAController(taint.Key) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
			given = append(given, "the taint "+taint.Key)
		}
	}
	if earlier.Spec.Unschedulable && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		given = append(given, "the cordon")
	}
	for _, key := range addMissing(&node.Annotations, earlier.Annotations) {
		given = append(given, "the annotation "+key)
	}
	return given
}

// addMissing copies the entries that to lacks, and returns their keys in order.
func addMissing(to *map[string]string, from map[string]string) (added []string) {
	for _, key := range slices.Sorted(maps.Keys(from)) {
		_, isSet := (*to)[key]
		if isSet || isSetByAController(key) {
			continue
		}
		if *to == nil {
			*to = map[string]string{}
		}
		(*to)[key] = from[key]
		added = append(added, key)
	}
	return added
}
