package install

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/test/controlplane"
	"nodecleanup.dev/node-cleanup/test/install/manifests"
	"nodecleanup.dev/node-cleanup/test/install/smoke"
	"nodecleanup.dev/node-cleanup/test/testbed"
)

func podOf(t *testing.T, set manifests.Set) *corev1.Pod {
	t.Helper()
	deployment := set.Deployment(t)
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: "replica"}, Spec: deployment.Spec.Template.Spec}
}

func expectRestricted(t *testing.T, pod *corev1.Pod, violation string) {
	t.Helper()
	err := admit(t, pod)
	if err == nil {
		t.Fatalf("a pod with %s was admitted", violation)
	}
	_, violations, _ := strings.Cut(err.Error(), `violates PodSecurity "restricted:latest": `)
	if !strings.HasPrefix(violations, violation) {
		t.Errorf("want a refusal for %s, got: %v", violation, err)
	}
}

func TestPodIsAdmittedAsRestrictedWithItsPriority(t *testing.T) {
	t.Parallel()
	pod := podOf(t, manifests.Kustomize(t, bed.Cluster, "", "talos", "restore", "prometheus", "grafana", "local-claims"))
	weakened := pod.DeepCopy()
	testbed.Must(t, admit(t, pod))
	if pod.Spec.Priority == nil || *pod.Spec.Priority < 1e9 {
		t.Errorf("admitted with the priority %v", pod.Spec.Priority)
	}
	weakened.Spec.Containers[0].SecurityContext.Capabilities = nil
	expectRestricted(t, weakened, "unrestricted capabilities")
}

func TestPodRunsWhenTheClusterIsAtItsWorst(t *testing.T) {
	t.Parallel()
	pod := podOf(t, manifests.Kustomize(t, bed.Cluster, ""))
	// Admission adds five-minute tolerations where a pod has none.
	testbed.Must(t, admit(t, pod))
	tolerates := func(key string) bool {
		return slices.ContainsFunc(pod.Spec.Tolerations, func(toleration corev1.Toleration) bool {
			return toleration.Key == key && toleration.Operator == corev1.TolerationOpExists && toleration.Effect == corev1.TaintEffectNoSchedule
		})
	}
	for key, want := range map[string]bool{
		"node-role.kubernetes.io/control-plane": true, "node-role.kubernetes.io/master": true, "node-role.kubernetes.io/etcd": true,
		"node.cloudprovider.kubernetes.io/uninitialized": true, "node.cilium.io/agent-not-ready": true, corev1.TaintNodeNetworkUnavailable: true,
		corev1.TaintNodeUnreachable: false, corev1.TaintNodeUnschedulable: false,
	} {
		if tolerates(key) != want {
			t.Errorf("scheduling on a Node with the taint %s: want %t", key, want)
		}
	}
	for _, toleration := range pod.Spec.Tolerations {
		if toleration.Value == v1alpha1.TaintValue {
			// The operator's own taints have a bound of their own, in the next test.
			continue
		}
		if toleration.Effect != corev1.TaintEffectNoSchedule && (toleration.TolerationSeconds == nil || *toleration.TolerationSeconds > 30) {
			t.Errorf("%+v could keep the pod on a dead Node", toleration)
		}
	}
	if pod.Spec.DNSPolicy != corev1.DNSDefault {
		t.Errorf("dnsPolicy %s depends on cluster DNS", pod.Spec.DNSPolicy)
	}
}

func TestPodRunsOnANodeThatCameBackWithTheOperatorsTaints(t *testing.T) {
	t.Parallel()
	folders, err := os.ReadDir(filepath.Join(bed.Root, "config", "components"))
	testbed.Must(t, err)
	var components []string
	for _, folder := range folders {
		components = append(components, folder.Name())
	}

	t.Run("with no component", func(t *testing.T) {
		manifests.ExpectToleratesOwnTaints(t, podOf(t, manifests.Kustomize(t, bed.Cluster, "")).Spec)
	})
	t.Run("with every component", func(t *testing.T) {
		manifests.ExpectToleratesOwnTaints(t, podOf(t, manifests.Kustomize(t, bed.Cluster, "", components...)).Spec)
	})
}

func TestHostNetworkRelaxesItsNamespaceAndTakesItsOwnPorts(t *testing.T) {
	t.Parallel()
	set := manifests.Kustomize(t, bed.Cluster, "on-the-host", "host-network")
	pod := podOf(t, set)
	refused := pod.DeepCopy()
	refused.Namespace = controlplane.Namespace
	expectRestricted(t, refused, "host namespaces")

	testbed.Must(t, bed.Client.Create(t.Context(), set["Namespace/on-the-host"]))
	testbed.Must(t, admit(t, set.Deployment(t)))
	testbed.Must(t, admit(t, pod))
	container := pod.Spec.Containers[0]
	if _, addresses := smoke.OnLoopback(t, container); len(addresses) != 2 {
		t.Errorf("want a declared port for each listener, got %v", addresses)
	}
	for _, port := range container.Ports {
		// The scheduler keeps pods apart by hostPort. Lower ports are the usual ones, and higher ones are NodePorts.
		if port.HostPort < 11000 || port.HostPort >= 30000 {
			t.Errorf("%s has the host port %d", port.Name, port.HostPort)
		}
	}
}

func TestEveryComponentFollowsAnOverlaysNamespace(t *testing.T) {
	t.Parallel()
	for key, object := range manifests.Kustomize(t, bed.Cluster, "elsewhere", "host-network", "talos", "restore", "prometheus", "grafana") {
		encoded, err := json.Marshal(object)
		testbed.Must(t, err)
		if !strings.HasPrefix(key, "CustomResourceDefinition") && strings.Contains(string(encoded), controlplane.Namespace) {
			t.Errorf("%s still names the default namespace: %s", key, encoded)
		}
	}
}

func TestEveryOverlayInTheManualBuilds(t *testing.T) {
	t.Parallel()
	built := 0
	for _, block := range manifests.ManualBlocks(t, bed.Root) {
		if block.Page == "docs/install.md" && strings.Contains(block.Text, "kind: Kustomization") {
			manifests.Overlay(t, bed.Cluster, block.Text).Deployment(t)
			built++
		}
	}
	if built == 0 {
		t.Error("found no overlay in docs/install.md")
	}
}
