// Package localstorage runs StatefulSets on local volumes, in a cluster that has the real scheduler and simulated kubelets.
// It plays the storage driver, which makes volumes, and the part of a kubelet that starts and ends pods.
package localstorage

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Shape is the driver whose volumes are imitated.
type Shape string

// The shapes.
const (
	// LocalPath volumes are made on demand, as hostPath volumes that name the hostname.
	LocalPath Shape = "local-path"
	// Local volumes exist beforehand, and Kubernetes binds them.
	Local Shape = "local"
	// OpenEBS volumes are made on demand, as CSI volumes that name a label whose value is not the Node's name.
	OpenEBS Shape = "openebs"
)

const (
	openEBSDriver = "zfs.csi.openebs.io"
	openEBSNodeID = "openebs.io/nodeid"
)

var (
	oneGiB        = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	readWriteOnce = []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
)

// Equip gives a Node that has yet to register room for pods, and the label of OpenEBS.
func Equip(node *corev1.Node) {
	node.Status.Capacity = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("110")}
	node.Status.Allocatable = node.Status.Capacity
	node.Labels[openEBSNodeID] = "shelf-" + node.Status.NodeInfo.SystemUUID
}

func (s Shape) provisioner() string {
	switch s {
	case LocalPath:
		return "rancher.io/local-path"
	case OpenEBS:
		return openEBSDriver
	}
	return "kubernetes.io/no-provisioner"
}

// volume returns a volume on the Node's disk. Its policy is Delete, as each of the drivers has it by default.
func (s Shape) volume(name, class string, node *corev1.Node) *corev1.PersistentVolume {
	key := corev1.LabelHostname
	var source corev1.PersistentVolumeSource
	switch s {
	case LocalPath:
		source.HostPath = &corev1.HostPathVolumeSource{Path: "/opt/local-path-provisioner/" + name}
	case Local:
		source.Local = &corev1.LocalVolumeSource{Path: "/mnt/disks/" + name}
	case OpenEBS:
		key = openEBSNodeID
		source.CSI = &corev1.CSIPersistentVolumeSource{Driver: openEBSDriver, VolumeHandle: name}
	}
	onNode := corev1.NodeSelectorTerm{
		MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Labels[key]}}},
	}
	return &corev1.PersistentVolume{
		// The annotation has Kubernetes leave a volume's deletion to its driver.
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{"pv.kubernetes.io/provisioned-by": s.provisioner()}},
		Spec: corev1.PersistentVolumeSpec{
			StorageClassName:              class,
			Capacity:                      oneGiB,
			AccessModes:                   readWriteOnce,
			PersistentVolumeReclaimPolicy: corev1.PersistentVolumeReclaimDelete,
			PersistentVolumeSource:        source,
			NodeAffinity:                  &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{onNode}}},
		},
	}
}
