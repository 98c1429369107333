package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"nodecleanup.dev/node-cleanup/test/doubles"
	"nodecleanup.dev/node-cleanup/test/kubeletsim"
)

// manyLabels is what a Node has in a cluster that runs Node Feature Discovery.
const manyLabels = 150

// node returns a realistic Node, with as many labels as the cluster's shape asks for.
func (r *rig) node(machine doubles.Machine, ready bool) *corev1.Node {
	node := realisticNode(r.cloud.ProviderID(machine), machine, ready)
	for i := 0; len(node.Labels) < r.labels; i++ {
		node.Labels[fmt.Sprintf("feature.node.kubernetes.io/cpu-cpuid.FEATURE%03d", i)] = "true"
	}
	return node
}

// realisticNode has the labels, annotations, conditions and image list of a production Node: about 11 kB of JSON.
func realisticNode(providerID string, machine doubles.Machine, ready bool) *corev1.Node {
	node := kubeletsim.NewNode(machine.Name, providerID, machine)
	zone := fmt.Sprint("fsn1-dc", machine.Number%3)
	maps.Copy(node.Labels, map[string]string{
		"kubernetes.io/arch": "amd64", "beta.kubernetes.io/arch": "amd64", "kubernetes.io/os": "linux", "beta.kubernetes.io/os": "linux",
		"node.kubernetes.io/instance-type": "cpx41", "beta.kubernetes.io/instance-type": "cpx41",
		"topology.kubernetes.io/region": "fsn1", "failure-domain.beta.kubernetes.io/region": "fsn1",
		"topology.kubernetes.io/zone": zone, "failure-domain.beta.kubernetes.io/zone": zone,
		"csi.hetzner.cloud/location": "fsn1", "pool": fmt.Sprint("pool-", machine.Number%manyPolicies),
	})
	maps.Copy(node.Annotations, map[string]string{
		"csi.volume.kubernetes.io/nodeid":       fmt.Sprintf(`{"csi.hetzner.cloud":"%d"}`, machine.Number),
		"alpha.kubernetes.io/provided-node-ip":  machine.IP,
		"flannel.alpha.coreos.com/public-ip":    machine.IP,
		"flannel.alpha.coreos.com/backend-type": "vxlan",
		"node.alpha.kubernetes.io/ttl":          "300",
	})

	status := &node.Status
	status.Addresses = append(status.Addresses, corev1.NodeAddress{Type: corev1.NodeHostName, Address: machine.Name})
	status.Capacity = corev1.ResourceList{
		"cpu": resource.MustParse("8"), "memory": resource.MustParse("15988524Ki"), "pods": resource.MustParse("110"),
		"ephemeral-storage": resource.MustParse("235957512Ki"), "hugepages-1Gi": resource.MustParse("0"), "hugepages-2Mi": resource.MustParse("0"),
	}
	status.Allocatable = status.Capacity
	info := &status.NodeInfo
	info.MachineID = fmt.Sprintf("%032x", machine.Number)
	info.KernelVersion, info.ContainerRuntimeVersion, info.KubeletVersion = "6.12.48+deb13-amd64", "containerd://2.1.4", "v1.37.2"
	info.OperatingSystem, info.Architecture = "linux", "amd64"
	for i := range 30 {
		name := fmt.Sprintf("registry.example.com/platform/team-%d/service-%d", i%7, (i+machine.Number)%200)
		status.Images = append(status.Images, corev1.ContainerImage{
			Names: []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.24.3"}, SizeBytes: 123456789,
		})
	}

	since := metav1.NewTime(time.Now().Add(-time.Hour))
	for _, kind := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable, corev1.NodeReady} {
		condition := corev1.NodeCondition{
			Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasNo" + string(kind), Message: "kubelet has no " + string(kind),
			LastHeartbeatTime: since, LastTransitionTime: since,
		}
		if !ready {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionUnknown, "NodeStatusUnknown", "Kubelet stopped posting node status."
		} else if kind == corev1.NodeReady {
			condition.Status, condition.Reason, condition.Message = corev1.ConditionTrue, "KubeletReady", "kubelet is posting ready status"
		}
		status.Conditions = append(status.Conditions, condition)
	}
	return node
}
