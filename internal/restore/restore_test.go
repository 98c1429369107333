package restore

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
)

func TestOneNameIsRestoredAtMostThreeTimesADay(t *testing.T) {
	now := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	record := &v1alpha1.NodeCleanup{
		Spec:   v1alpha1.NodeCleanupSpec{NodeName: "w1"},
		Status: v1alpha1.NodeCleanupStatus{Manifest: &runtime.RawExtension{Raw: []byte(`{"metadata":{"name":"w1","uid":"old"}}`)}},
	}
	for oldest, refused := range map[time.Duration]bool{23 * time.Hour: true, 25 * time.Hour: false} {
		var history []v1alpha1.NodeCleanup
		for _, age := range []time.Duration{time.Minute, time.Hour, oldest} {
			history = append(history, v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{RestoredAt: &metav1.MicroTime{Time: now.Add(-age)}}})
		}
		node, err := Manifest(record, history, now)
		if IsRefusal(err) != refused || refused && !strings.Contains(err.Error(), "restart the kubelet") || !refused && node.UID != "" {
			t.Errorf("with the third restore %s ago: got %v, %v", oldest, node, err)
		}
	}
}

func TestRecordWithNoUsableManifestIsRefused(t *testing.T) {
	for _, manifest := range []*runtime.RawExtension{nil, {Raw: []byte(`{}`)}, {Raw: []byte(`{"spec":7}`)}} {
		if _, err := Manifest(&v1alpha1.NodeCleanup{Status: v1alpha1.NodeCleanupStatus{Manifest: manifest}}, nil, time.Time{}); !IsRefusal(err) {
			t.Errorf("%v: got %v", manifest, err)
		}
	}
}

func TestAnyOverlapOfPodCIDRsClashes(t *testing.T) {
	node := func(name string, cidrs ...string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDRs: cidrs}}
	}
	restored := node("w1", "10.244.1.0/24", "fd00:1::/64")
	for other, want := range map[*corev1.Node]bool{
		node("w1"): true, node("w2"): false, node("w2", "10.244.2.0/24"): false, node("w2", "10.244.0.0/23"): true, node("w2", "10.244.2.0/24", "fd00:1::/64"): true,
	} {
		if err := clashes(restored, other); IsRefusal(err) != want {
			t.Errorf("beside %s %v: got %v", other.Name, other.Spec.PodCIDRs, err)
		}
	}
}
