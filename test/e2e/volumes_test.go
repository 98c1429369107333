package e2e

import (
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

// pinVolume adds a CSI volume for the Nodes that have that label.
func pinVolume(pool *testbed.Pool, name, key, value string) {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}}}
	pool.Create(&corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: pool.Name + "-" + name}, Spec: corev1.PersistentVolumeSpec{
		Capacity:               corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")},
		AccessModes:            []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: "disks.example.com", VolumeHandle: name}},
		NodeAffinity:           &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}},
	}})
}

func TestAVolumeThatIsPinnedByAnyLabelHoldsItsOnlyNode(t *testing.T) {
	const diskID, rack = "openebs.io/nodeid", "example.com/rack"
	pool := newEmptyPool(t)
	pool.Live("witness", testbed.Label(rack, pool.Name))
	repaired := pool.Dead("repaired", testbed.Label(diskID, pool.Name+"-shelf-seven"))
	sharing := pool.Dead("sharing", testbed.Label(rack, pool.Name), testbed.Label(corev1.LabelTopologyZone, pool.Name))
	pinVolume(pool, "own", diskID, pool.Name+"-shelf-seven")
	pinVolume(pool, "shared", rack, pool.Name)
	pinVolume(pool, "zonal", corev1.LabelTopologyZone, pool.Name)
	const own = "the local PersistentVolume "
	onSilence := func(s *spec) { s.Sources = []v1alpha1.Source{{Lease: &v1alpha1.LeaseSource{SilentFor: "10m"}}} }

	policy := pool.Policy(onSilence)
	policy.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("NodeCleanupPolicy"))
	manifest, err := yaml.Marshal(policy)
	testbed.Must(t, err)
	plan := exec.CommandContext(t.Context(), bed.Binary, "plan", "-f", "-", "-o", "json", "--kubeconfig", bed.Kubeconfig)
	plan.Stdin = strings.NewReader(string(manifest))
	output, _ := plan.CombinedOutput()
	testbed.Contains(t, string(output), own+pool.Name+"-own")
	if strings.Contains(string(output), pool.Name+"-shared") || strings.Contains(string(output), pool.Name+"-zonal") {
		t.Errorf("plan calls a volume local that is not: %s", output)
	}

	pool.Apply(onSilence)
	testbed.Contains(t, repaired.AwaitHeld(v1alpha1.HoldStorage).Message, own+pool.Name+"-own")
	repaired.Approve(v1alpha1.HoldStorage)
	testbed.Contains(t, strings.Join(repaired.AwaitDeleted().LeftBehind, "\n"), own+pool.Name+"-own")
	if left := sharing.AwaitDeleted().LeftBehind; len(left) > 0 {
		t.Errorf("the other Node left behind %q", left)
	}
}
