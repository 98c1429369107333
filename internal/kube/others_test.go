package kube

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
)

func leaseInKubeSystem(name string, age time.Duration) *coordinationv1.Lease {
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name},
		Spec:       coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now().Add(-age)}},
	}
}

func deploymentOf(namespace, name, image string, args ...string) *appsv1.Deployment {
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Image: image, Args: args}}
	return deployment
}

func TestWhichCloudControllersRaiseTheWarning(t *testing.T) {
	const system = metav1.NamespaceSystem
	hetzner := func(args ...string) *appsv1.Deployment {
		return deploymentOf(system, "hcloud-cloud-controller-manager", "mirror/hccm", args...)
	}
	talos := func(controllers string) *appsv1.Deployment {
		return deploymentOf(system, "talos-cloud-controller-manager", "siderolabs/talos-cloud-controller-manager", "--controllers="+controllers)
	}
	stopped := hetzner()
	stopped.Spec.Replicas = new(int32(0))
	linode := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: system, Name: "ccm-linode"}}
	linode.Spec.Template.Spec.Containers = []corev1.Container{{Image: "linode/linode-cloud-controller-manager"}}
	usualLease := leaseInKubeSystem("cloud-controller-manager", 0)
	type objects = []runtime.Object

	for name, test := range map[string]struct {
		cluster objects
		// want is a part of the warning, or empty for none.
		want string
	}{
		"a managed cluster's Lease":  {objects{leaseInKubeSystem("kube-scheduler", 0), usualLease}, "Lease kube-system/cloud-controller-manager"},
		"a Lease that nobody renews": {objects{leaseInKubeSystem("cloud-controller-manager", time.Hour)}, ""},
		"k3s and RKE2":               {objects{leaseInKubeSystem("k3s-cloud-controller-manager", 0), leaseInKubeSystem("rke2-cloud-controller-manager", 0)}, ""},
		"Talos as shipped":           {objects{talos("cloud-node,node-csr-approval"), leaseInKubeSystem("cloud-controller-manager-talos", 0)}, ""},
		"Talos with the lifecycle":   {objects{talos("cloud-node,cloud-node-lifecycle")}, "talos-cloud-controller-manager"},
		"Talos beside another Lease": {objects{talos("cloud-node"), usualLease}, "Lease kube-system/cloud-controller-manager"},
		"Hetzner, with no Lease":     {objects{hetzner("--leader-elect=false")}, "Deployment kube-system/hcloud-cloud-controller-manager"},
		"scaled to zero":             {objects{stopped}, ""},
		"our own advice":             {objects{hetzner("--controllers=*,-cloud-node-lifecycle"), usualLease}, ""},
		"the long name, for a shell": {objects{hetzner("-c", "ccm --controllers '*,-cloud-node-lifecycle-controller' --v=2")}, ""},
		"another controller off":     {objects{hetzner("--controllers=*,-route")}, "hcloud"},
		"a list in a variable":       {objects{hetzner("--controllers=$(CONTROLLERS)")}, "hcloud"},
		"known only by its image":    {objects{linode}, "DaemonSet kube-system/ccm-linode"},
		"in a namespace of its own":  {objects{deploymentOf("ccm", "ccm-ccm-hetzner", "syself/hetzner-cloud-controller-manager")}, "ccm/ccm-ccm-hetzner"},
		"a hosted cluster's":         {objects{deploymentOf("tenant", "kubevirt-cloud-controller-manager", "ccm", "--kubeconfig=/tenant")}, ""},
		"any other workload":         {objects{deploymentOf(system, "coredns", "coredns")}, ""},
	} {
		c := &Client{Clientset: fake.NewClientset(test.cluster...)}
		others, err := c.Others(t.Context())
		got := others.Warning()
		if err != nil || (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s: want %q, got %q, %v", name, test.want, got, err)
		}
	}
}
