package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/internal/lifecycle"
)

func TestAnyOverlapOfPodCIDRsClashes(t *testing.T) {
	node := func(name string, cidrs ...string) *corev1.Node {
		return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.NodeSpec{PodCIDRs: cidrs}}
	}
	restored := node("w1", "10.244.1.0/24", "fd00:1::/64")
	for other, want := range map[*corev1.Node]bool{
		node("w1"): true, node("w2"): false, node("w2", "10.244.2.0/24"): false, node("w2", "10.244.0.0/23"): true, node("w2", "10.244.2.0/24", "fd00:1::/64"): true,
	} {
		if err := clashes(restored, other); lifecycle.IsRefusal(err) != want {
			t.Errorf("beside %s %v: got %v", other.Name, other.Spec.PodCIDRs, err)
		}
	}
}
