package nodes

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// meaning is what another project's marker says about deleting a Node.
type meaning uint8

const (
	// deleteDestroys means that the project destroys something once the Node is deleted.
	deleteDestroys meaning = iota
	// silenceExpected means that the Node is built or meant to be out of touch for long.
	silenceExpected
	// optsOut means that someone has asked the project's own cleanup to leave the Node alone.
	optsOut
)

// place is the part of a Node that holds a marker.
type place string

const (
	inLabels      place = "label"
	inAnnotations place = "annotation"
	inFinalizers  place = "finalizer"
	inConditions  place = "condition"
)

// marker is a sign that another project leaves on a Node.
type marker struct {
	project string
	place   place
	key     string
	// value is empty if any value will do.
	value string
	means meaning
	// destroys is what the project does once the Node is deleted.
	destroys string
}

const (
	destroysMachine = "destroy the machine"
	destroysClaims  = "delete the Node's volume claims and their data, even under Retain"
)

// markers holds every sign of another project that can keep a Node. The manual has the same table.
var markers = []marker{
	{"Karpenter", inLabels, "karpenter.sh/nodepool", "", deleteDestroys, destroysMachine},
	{"Karpenter", inLabels, "karpenter.sh/provisioner-name", "", deleteDestroys, destroysMachine},
	{"Karpenter", inFinalizers, "karpenter.sh/termination", "", deleteDestroys, destroysMachine},
	{"Cluster API", inAnnotations, "cluster.x-k8s.io/machine", "", deleteDestroys, destroysMachine},
	{"Cluster API", inAnnotations, "cluster.x-k8s.io/cluster-name", "", deleteDestroys, destroysMachine},
	{"Gardener", inLabels, "worker.gardener.cloud/pool", "", deleteDestroys, destroysMachine},
	{"Gardener", inLabels, "node.gardener.cloud/machine-name", "", deleteDestroys, destroysMachine},
	{"OpenShift", inAnnotations, "machine.openshift.io/machine", "", deleteDestroys, destroysMachine},
	{"TopoLVM", inFinalizers, "topolvm.io/node", "", deleteDestroys, destroysClaims},
	{"TopoLVM", inFinalizers, "topolvm.cybozu.com/node", "", deleteDestroys, destroysClaims},

	{"OpenYurt", inLabels, "openyurt.io/is-edge-worker", "true", silenceExpected, ""},
	{"OpenYurt", inAnnotations, "node.beta.openyurt.io/autonomy", "true", silenceExpected, ""},
	{"OpenYurt", inAnnotations, "node.openyurt.io/autonomy-duration", "", silenceExpected, ""},
	{"KubeEdge", inLabels, "node-role.kubernetes.io/edge", "", silenceExpected, ""},
	{"Kubernetes", inConditions, "MaintenanceInProgress", "True", silenceExpected, ""},

	{"Scaleway", inLabels, "k8s.scw.cloud/disable-lifecycle", "", optsOut, ""},
	{"Omni", inAnnotations, "omni.sidero.dev/node-audit-skip", "", optsOut, ""},
}

func (m marker) isOn(node *corev1.Node) bool {
	value, set := m.read(node)
	if !set {
		return false
	}
	return m.value == "" || strings.EqualFold(value, m.value)
}

func (m marker) read(node *corev1.Node) (value string, set bool) {
	if m.place == inFinalizers {
		return "", slices.Contains(node.Finalizers, m.key)
	}
	if m.place == inConditions {
		for _, condition := range node.Status.Conditions {
			if string(condition.Type) == m.key {
				return string(condition.Status), true
			}
		}
		return "", false
	}
	// Projects move keys between labels and annotations, and either one is reason enough to keep a Node.
	if value, set := node.Labels[m.key]; set {
		return value, true
	}
	value, set = node.Annotations[m.key]
	return value, set
}

// String describes the marker, as in "KubeEdge's label node-role.kubernetes.io/edge".
func (m marker) String() string {
	if m.place == inConditions {
		return "the condition " + m.key
	}
	return m.project + "'s " + string(m.place) + " " + m.key
}

// Markers is the set of markers on a Node, with one bit for each row of the table.
type Markers uint32

func markersOn(node *corev1.Node) Markers {
	var set Markers
	for row, m := range markers {
		if m.isOn(node) {
			set |= 1 << row
		}
	}
	return set
}

// that returns the markers in the set that have that meaning.
func (set Markers) that(means meaning) []marker {
	var found []marker
	for row, m := range markers {
		if set&(1<<row) != 0 && m.means == means {
			found = append(found, m)
		}
	}
	return found
}

func (set Markers) describeFirst(means meaning) string {
	found := set.that(means)
	if len(found) == 0 {
		return ""
	}
	return found[0].String()
}

// SilenceExpected names the marker by which the Node may be out of touch for long, or is empty.
func (set Markers) SilenceExpected() string { return set.describeFirst(silenceExpected) }

// OptOut names another project's opt-out, or is empty.
func (set Markers) OptOut() string { return set.describeFirst(optsOut) }

// Managers names the projects that destroy something once the Node is deleted, and says what they do. Both are empty if there is none.
func (set Markers) Managers() (projects, destroys string) {
	var names, effects []string
	for _, m := range set.that(deleteDestroys) {
		names = append(names, m.project)
		effects = append(effects, m.destroys)
	}
	projects = strings.Join(slices.Compact(names), " and ")
	destroys = strings.Join(slices.Compact(effects), ", and ")
	return projects, destroys
}
