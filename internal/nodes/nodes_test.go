package nodes

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

var noon = time.Date(2030, 6, 15, 12, 0, 0, 0, time.UTC)

func TestOptOut(t *testing.T) {
	const always, until = v1alpha1.AnnotationOptOut, v1alpha1.AnnotationOptOutUntil
	for _, test := range []struct {
		annotations        map[string]string
		active, unreadable bool
	}{
		{nil, false, false},
		{map[string]string{always: "true"}, true, false},
		{map[string]string{always: ""}, true, false},
		{map[string]string{always: "no"}, true, false},
		{map[string]string{always: "False"}, false, false},
		{map[string]string{until: "2030-06-15"}, true, false},
		{map[string]string{until: "2030-06-14"}, false, false},
		{map[string]string{until: "2030-06-15T13:30:00+02:00"}, false, false},
		{map[string]string{until: " 2030-06-15t12:00:01z\n"}, true, false},
		{map[string]string{until: "15/06/2020"}, true, true},
		{map[string]string{until: ""}, true, true},
		{map[string]string{always: "false", until: "2031-01-01"}, true, false},
		{map[string]string{always: "true", until: "2020-01-01"}, true, false},
	} {
		optOut := From(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Annotations: test.annotations}}).OptOut
		if optOut.Active(noon) != test.active || (optOut.Unreadable != "") != test.unreadable {
			t.Errorf("%q: got %+v", test.annotations, optOut)
		}
	}
}

func TestOnlyTheControlPlanesClockDatesAHeartbeat(t *testing.T) {
	created, changed := noon.Add(-72*time.Hour), noon.Add(-time.Hour)
	for status, want := range map[corev1.ConditionStatus]struct {
		since time.Time
		known bool
	}{"": {created, true}, corev1.ConditionUnknown: {changed, true}, corev1.ConditionFalse: {changed, false}, corev1.ConditionTrue: {changed, false}} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(created)}}
		if status != "" {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(changed), LastHeartbeatTime: metav1.NewTime(noon)}}
		}
		if since, known := From(node).LastHeartbeat(); !since.Equal(want.since) || known != want.known {
			t.Errorf("Ready %q: got %s, %t", status, since, known)
		}
	}
}

func TestLeaseIsRecentOnEitherSideOfNow(t *testing.T) {
	for offset, want := range map[time.Duration]bool{-41 * time.Second: false, -39 * time.Second: true, 39 * time.Second: true, time.Hour: false} {
		if got := (Lease{RenewTime: noon.Add(offset)}).Recent(noon); got != want {
			t.Errorf("renewed at %s from now: got %t", offset, got)
		}
	}
	if missing := (Lease{}); missing.Recent(noon) || missing.ChangedSince(noon) {
		t.Error("a missing Lease counts as renewed")
	}
}

func TestAnySequenceOfMarksUndoesToTheOriginal(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	coin := func() bool { return random.IntN(2) == 0 }
	for range 1000 {
		original := &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: coin(), Taints: slices.DeleteFunc([]corev1.Taint{
			{Key: "example.com/gpu", Effect: corev1.TaintEffectNoSchedule},
			{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute},
			{Key: taintShutdown, Effect: corev1.TaintEffectNoSchedule},
		}, func(corev1.Taint) bool { return coin() })}}
		node := original.DeepCopy()
		for range 4 {
			want := Marks{Cordon: coin(), OutOfService: coin(), Shutdown: coin()}
			SetMarks(node, want)
			if want.Cordon && !node.Spec.Unschedulable || want.OutOfService && !hasTaint(node, corev1.TaintNodeOutOfService) {
				t.Fatalf("%+v gave %+v", want, node.Spec)
			}
		}
		SetMarks(node, Marks{})
		if diff := cmp.Diff(original, node, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestManifestIsTheNodeWithoutOurMarksOrItsState(t *testing.T) {
	own := corev1.Taint{Key: "example.com/gpu", Value: "<a&b>", Effect: corev1.TaintEffectNoSchedule}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "w1", Labels: map[string]string{"pool": "a"}},
		Spec:       corev1.NodeSpec{ProviderID: "hcloud://1", Taints: []corev1.Taint{{Key: corev1.TaintNodeUnreachable}, own}},
	}
	before := Manifest(node)
	SetMarks(node, Marks{Cordon: true, OutOfService: true, Shutdown: true})
	if after := Manifest(node); string(after) != string(before) {
		t.Errorf("our marks changed the manifest from %s to %s", before, after)
	}
	if parsed, err := ParseManifest(before); err != nil || !cmp.Equal(parsed.Spec, corev1.NodeSpec{ProviderID: "hcloud://1", Taints: []corev1.Taint{own}}) {
		t.Errorf("got %s, %v", before, err)
	}

	// The API server stores it as a map. If that changed a byte, every pass would write the record.
	var stored map[string]any
	if err := json.Unmarshal(before, &stored); err != nil {
		t.Fatal(err)
	}
	if again, _ := json.Marshal(stored); string(again) != string(before) {
		t.Errorf("%s comes back as %s", before, again)
	}
}

func TestEachDistributionsMarkerMakesAControlPlane(t *testing.T) {
	for marker, want := range map[string]bool{
		"node-role.kubernetes.io/control-plane=": true, "node-role.kubernetes.io/controlplane=true": true, "node-role.kubernetes.io/master=": true,
		"node-role.kubernetes.io/etcd=true": true, "node-role.kubernetes.io/api-server=": true, "kubernetes.io/role=master": true,
		"node.k0sproject.io/role=control-plane": true, "node.kubernetes.io/microk8s-controlplane=microk8s-controlplane": true,
		"node-role.kubernetes.io/worker=": false, "node.kubernetes.io/microk8s-worker=microk8s-worker": false, "kubernetes.io/role=node": false,
	} {
		key, value, _ := strings.Cut(marker, "=")
		if got := From(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{key: value}}}).ControlPlane; got != want {
			t.Errorf("%s: got %t", marker, got)
		}
	}
	if !From(&corev1.Node{Spec: corev1.NodeSpec{Taints: []corev1.Taint{{Key: "node-role.kubernetes.io/control-plane"}}}}).ControlPlane {
		t.Error("the taint alone makes none")
	}
}
