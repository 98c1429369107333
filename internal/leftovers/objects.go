// Package leftovers says what stays broken after a Node has gone, what puts that right, and when a local claim may be deleted. It does no I/O.
package leftovers

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Pod is what matters here of a pod.
type Pod struct {
	v1alpha1.LeftoverPod
	Claims []string
	// OSD is the id of the Ceph OSD that Rook runs in the pod, and Host the hostname that the pod is pinned to.
	OSD, Host string
	// IsLonghornManager and IsKubeadmEtcd mark the pods that show what their projects keep of a Node.
	IsLonghornManager, IsKubeadmEtcd bool
}

// PodOf summarises a pod. It is false for one that can have nothing to do with a leftover.
func PodOf(object *corev1.Pod) (Pod, bool) {
	pod := Pod{
		LeftoverPod:       v1alpha1.LeftoverPod{Namespace: object.Namespace, Name: object.Name},
		Host:              object.Spec.NodeSelector[corev1.LabelHostname],
		IsLonghornManager: object.Labels["app"] == "longhorn-manager",
		IsKubeadmEtcd:     object.Annotations["kubeadm.kubernetes.io/etcd.advertise-client-urls"] != "",
	}
	if object.Status.Phase == corev1.PodSucceeded || object.Status.Phase == corev1.PodFailed {
		return pod, false
	}
	pod.Manager, pod.Group = managerOf(object)
	pod.Claims = claimsOf(&object.Spec)
	if object.Labels["app"] == "rook-ceph-osd" {
		pod.OSD = object.Labels["ceph-osd-id"]
	}
	isMarker := pod.IsLonghornManager || pod.IsKubeadmEtcd
	return pod, len(pod.Claims) > 0 || pod.OSD != "" || isMarker
}

func managerOf(pod *corev1.Pod) (_ v1alpha1.PodManager, group string) {
	if cluster := pod.Labels["cnpg.io/cluster"]; cluster != "" {
		return v1alpha1.ManagerCloudNativePG, cluster
	}
	if cluster := pod.Labels["strimzi.io/cluster"]; cluster != "" {
		return v1alpha1.ManagerStrimzi, cluster
	}
	// Other projects have a kind of that name too, in their own API group.
	owner := metav1.GetControllerOf(pod)
	if owner != nil && owner.Kind == "StatefulSet" && owner.APIVersion == "apps/v1" {
		return v1alpha1.ManagerStatefulSet, owner.Name
	}
	return "", ""
}

func claimsOf(pod *corev1.PodSpec) []string {
	var claims []string
	for _, volume := range pod.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume.PersistentVolumeClaim.ClaimName)
		}
	}
	return claims
}

// Volume is what matters here of a PersistentVolume.
type Volume struct {
	Name         string
	UID          types.UID
	StorageClass string
	// Claim and ClaimUID are empty for a volume that no claim has had.
	Claim    types.NamespacedName
	ClaimUID types.UID
	// IsReleased is true once the claim is gone.
	IsReleased bool
	IsRetained bool
	// Terms are those of the required node affinity.
	Terms []corev1.NodeSelectorTerm
}

// VolumeOf summarises a PersistentVolume.
func VolumeOf(object *corev1.PersistentVolume) *Volume {
	volume := &Volume{
		Name:         object.Name,
		UID:          object.UID,
		StorageClass: object.Spec.StorageClassName,
		IsReleased:   object.Status.Phase == corev1.VolumeReleased || object.Status.Phase == corev1.VolumeFailed,
		IsRetained:   object.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRetain,
	}
	if claim := object.Spec.ClaimRef; claim != nil {
		volume.Claim = types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name}
		volume.ClaimUID = claim.UID
	}
	if affinity := object.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		volume.Terms = affinity.Required.NodeSelectorTerms
	}
	return volume
}

// Fits says whether a pod on that Node could use the volume.
func (v *Volume) Fits(node *nodes.Node) bool {
	return len(v.Terms) == 0 || slices.ContainsFunc(v.Terms, node.Fits)
}

// FirstFit returns one of the Nodes that could use the volume, or nil.
func (v *Volume) FirstFit(cluster []*nodes.Node) *nodes.Node {
	if i := slices.IndexFunc(cluster, v.Fits); i >= 0 {
		return cluster[i]
	}
	return nil
}

// IsPinnedTo says whether the volume fits that Node, and can fit no other host, not even one that has yet to join.
// A disk that is tied to a zone or a rack can, however few Nodes those have today.
func (v *Volume) IsPinnedTo(node *nodes.Node) bool {
	for _, term := range v.Terms {
		namesHost := func(r corev1.NodeSelectorRequirement) bool { return namesOneHost(r, node) }
		if !node.Fits(term) || !slices.ContainsFunc(slices.Concat(term.MatchExpressions, term.MatchFields), namesHost) {
			return false
		}
	}
	return len(v.Terms) > 0
}

func namesOneHost(requirement corev1.NodeSelectorRequirement, node *nodes.Node) bool {
	if requirement.Operator != corev1.NodeSelectorOpIn || len(requirement.Values) != 1 {
		return false
	}
	// Each driver has a key of its own. A few, such as openebs.io/nodeid, may hold another word than the Node's name.
	// A key that ends in "node" must hold the name, as topology.topolvm.io/node does, since storage-node=true can be on any host.
	word := lastWord(requirement.Key)
	if slices.Contains([]string{"hostname", "nodeid", "nodename"}, word) {
		return true
	}
	value := requirement.Values[0]
	return !IsWiderThanAHost(requirement.Key) && (value == node.Name || value == node.Hostname())
}

// IsWiderThanAHost goes by the key's last word, as each driver has its own: topology.gke.io/zone, csi.hetzner.cloud/location.
func IsWiderThanAHost(key string) bool {
	return slices.Contains([]string{"zone", "region", "location", "datacenter", "os", "arch"}, lastWord(key))
}

func lastWord(key string) string { return strings.ToLower(key[strings.LastIndexAny(key, "/.-_")+1:]) }

// Attachment is what matters here of a VolumeAttachment.
type Attachment struct {
	Name     string
	UID      types.UID
	NodeName string
	// Volume is empty for a volume that is written into a pod's own spec.
	Volume string
}

// AttachmentOf summarises a VolumeAttachment.
func AttachmentOf(object *storagev1.VolumeAttachment) Attachment {
	return Attachment{Name: object.Name, UID: object.UID, NodeName: object.Spec.NodeName, Volume: ptr.Deref(object.Spec.Source.PersistentVolumeName, "")}
}

// Pods finds a pod by a claim that it uses.
type Pods struct {
	All     []Pod
	byClaim map[types.NamespacedName]int
}

// Add keeps a pod that can have to do with a leftover.
func (p *Pods) Add(object *corev1.Pod) {
	pod, matters := PodOf(object)
	if !matters {
		return
	}
	if p.byClaim == nil {
		p.byClaim = map[types.NamespacedName]int{}
	}
	for _, name := range pod.Claims {
		claim := types.NamespacedName{Namespace: pod.Namespace, Name: name}
		// A backup job may mount a replica's claim too, and the claim is still the replica's.
		if earlier := p.using(claim); earlier == nil || earlier.Manager == "" {
			p.byClaim[claim] = len(p.All)
		}
	}
	p.All = append(p.All, pod)
}

// using returns a pod that has the claim, or nil.
func (p *Pods) using(claim types.NamespacedName) *v1alpha1.LeftoverPod {
	if i, found := p.byClaim[claim]; found {
		return new(p.All[i].LeftoverPod)
	}
	return nil
}
