package nodes

import (
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestOnlyWhatAPersonHadSetIsGivenBack(t *testing.T) {
	earlier := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{
			Name:   "w1",
			Labels: map[string]string{"team": "blue", "rack": "old", corev1.LabelHostname: "w1", corev1.LabelTopologyZone: "a"},
			Annotations: map[string]string{
				"owner": "db", v1alpha1.AnnotationRestoredFrom: "w1-1", "csi.volume.kubernetes.io/nodeid": "{}", "flannel.alpha.coreos.com/backend-data": "{}",
			},
		},
		Spec: corev1.NodeSpec{ProviderID: "cloud://1", Taints: []corev1.Taint{
			{Key: "gpu", Effect: corev1.TaintEffectNoSchedule},
			{Key: "spot", Value: "old", Effect: corev1.TaintEffectNoSchedule},
			{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute},
			{Key: "node.cloudprovider.kubernetes.io/uninitialized", Effect: corev1.TaintEffectNoSchedule},
		}},
	}
	SetMarks(earlier, Marks{Cordon: true, OutOfService: true, Shutdown: true})
	recorded, err := ParseManifest(Manifest(earlier))
	if err != nil {
		t.Fatal(err)
	}

	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"rack": "new"}},
		Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: "spot", Value: "new", Effect: corev1.TaintEffectNoSchedule}}},
	}
	want := []string{"the label team", "the label " + corev1.LabelTopologyZone, "the taint gpu", "the annotation owner"}
	if given := GiveBack(node, recorded); !slices.Equal(given, want) {
		t.Errorf("gave back %q, want %q", given, want)
	}
	wantLabels := map[string]string{"team": "blue", "rack": "new", corev1.LabelTopologyZone: "a"}
	if !maps.Equal(node.Labels, wantLabels) || node.Spec.Taints[0].Value != "new" || node.Spec.Unschedulable || node.Spec.ProviderID != "" {
		t.Errorf("got %+v", node)
	}

	recorded.Spec.Unschedulable = true
	if given := GiveBack(node, recorded); !slices.Equal(given, []string{"the cordon"}) || !node.Spec.Unschedulable {
		t.Errorf("of an administrator's cordon, gave back %q", given)
	}
}

func TestAnInstallationIsKnownByAllThreeOfItsIDs(t *testing.T) {
	earlier := &Node{Name: "w1", SystemUUID: "abc", MachineID: "disk"}
	for node, want := range map[*Node]bool{
		{Name: "w1", SystemUUID: "ABC", MachineID: "disk"}:  true,
		{Name: "w2", SystemUUID: "abc", MachineID: "disk"}:  false,
		{Name: "w1", SystemUUID: "def", MachineID: "disk"}:  false,
		{Name: "w1", SystemUUID: "abc", MachineID: "other"}: false,
	} {
		if node.IsSameInstallation(earlier) != want {
			t.Errorf("%s, %s, %s: want %t", node.Name, node.SystemUUID, node.MachineID, want)
		}
	}
	if unknown := (&Node{Name: "w1", SystemUUID: "abc"}); unknown.IsSameInstallation(unknown) {
		t.Error("two Nodes with no machineID count as one installation")
	}
}
