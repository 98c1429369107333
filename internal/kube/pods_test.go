package kube

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"nodecleanup.dev/node-cleanup/internal/nodes"
)

func clientOf(objects ...runtime.Object) *Client {
	return &Client{Clientset: fake.NewClientset(objects...), VolumesTTL: time.Hour, seen: NewNodeCache(time.Now)}
}

func TestMirrorPodsOfEtcdAndTheAPIServerShowAControlPlane(t *testing.T) {
	type labels = map[string]string
	for name, test := range map[string]struct {
		pod          string
		labels       labels
		mirror, want bool
	}{
		"etcd of kubeadm or RKE2":           {pod: "etcd-one", labels: labels{"component": "etcd", "tier": "control-plane"}, mirror: true, want: true},
		"the API server of kubeadm or RKE2": {pod: "kube-apiserver-one", labels: labels{"component": "kube-apiserver"}, mirror: true, want: true},
		"the API server of Talos":           {pod: "kube-apiserver-one", labels: labels{"k8s-app": "kube-apiserver"}, mirror: true, want: true},
		"a manifest without labels":         {pod: "etcd-one", mirror: true, want: true},
		"a manifest of another name":        {pod: "store-one", labels: labels{"component": "etcd"}, mirror: true, want: true},
		"a worker's proxy":                  {pod: "kube-proxy-one", labels: labels{"component": "kube-proxy", "tier": "control-plane"}, mirror: true},
		"a worker's load balancer":          {pod: "kube-apiserver-proxy-one", labels: labels{"k8s-app": "kube-apiserver-proxy"}, mirror: true},
		"an application's own etcd":         {pod: "etcd-one", labels: labels{"component": "etcd"}},
	} {
		t.Run(name, func(t *testing.T) {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: test.pod, Labels: test.labels}, Spec: corev1.PodSpec{NodeName: "one"}}
			if test.mirror {
				pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "hash"}
			}
			var want []string
			if test.want {
				want = []string{"kube-system/" + test.pod}
			}
			workload, err := clientOf(pod).Workload(t.Context(), &nodes.Node{Name: "one"})
			if err != nil || !slices.Equal(workload.ControlPlanePods, want) {
				t.Errorf("got %+v and %v, want %q", workload, err, want)
			}
		})
	}
}
