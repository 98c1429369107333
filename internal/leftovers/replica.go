package leftovers

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"nodecleanup.dev/node-cleanup/api/v1alpha1"
	"nodecleanup.dev/node-cleanup/internal/nodes"
)

// Replica is one pod of a StatefulSet, and all around it that bears on its claims, as the API server has just shown that.
type Replica struct {
	// Name is the pod's. The pod itself may not exist.
	Name string
	// RecordedClaims names the pod's claims in the record.
	RecordedClaims []string
	// Set is nil if there is no such StatefulSet.
	Set *appsv1.StatefulSet
	// Pods are those that the set selects.
	Pods []corev1.Pod
	// Claims are those of the set's namespace, and Volumes those of the replicas that are not Ready. Both are by name.
	Claims  map[string]*corev1.PersistentVolumeClaim
	Volumes map[string]*Volume
	Nodes   []*nodes.Node
	// Failure is why any of that could not be read.
	Failure error
}

// podNames returns the pods that the set is to have, in the order in which it starts them.
func (r *Replica) podNames() []string {
	first := 0
	if r.Set.Spec.Ordinals != nil {
		first = int(r.Set.Spec.Ordinals.Start)
	}
	names := make([]string, min(ptr.Deref(r.Set.Spec.Replicas, 1), maxReplicas))
	for i := range names {
		names[i] = r.Set.Name + "-" + strconv.Itoa(first+i)
	}
	return names
}

// maxReplicas bounds what a StatefulSet's spec can make the operator go through.
const maxReplicas = 10000

// templateClaims returns the claims that the set makes for a pod, and makes again if they are deleted.
func (r *Replica) templateClaims(pod string) []string {
	var claims []string
	for _, template := range r.Set.Spec.VolumeClaimTemplates {
		claims = append(claims, template.Name+"-"+pod)
	}
	return claims
}

// claimsOfPod adds those that the set's template names outright.
func (r *Replica) claimsOfPod(pod string) []string {
	return append(r.templateClaims(pod), claimsOf(&r.Set.Spec.Template.Spec)...)
}

// VolumesToRead names the volumes that Volumes must hold, once Set, Pods, Claims and Nodes are there.
func (r *Replica) VolumesToRead() []string {
	var volumes []string
	// A deletion that was cut short needs the recorded claims' volumes, even if the set has been deleted or scaled down since.
	for _, name := range slices.Concat(r.RecordedClaims, r.claimsToWeigh()) {
		if claim := r.Claims[name]; claim != nil && claim.Spec.VolumeName != "" {
			volumes = append(volumes, claim.Spec.VolumeName)
		}
	}
	slices.Sort(volumes)
	return slices.Compact(volumes)
}

// claimsToWeigh names the claims of this replica, and of the others that are not Ready.
func (r *Replica) claimsToWeigh() []string {
	if r.Set == nil {
		return nil
	}
	var claims []string
	for _, pod := range r.podNames() {
		if pod == r.Name || !r.isReady(pod) {
			claims = append(claims, r.claimsOfPod(pod)...)
		}
	}
	return claims
}

func (r *Replica) pod(name string) *corev1.Pod {
	i := slices.IndexFunc(r.Pods, func(pod corev1.Pod) bool { return pod.Name == name })
	if i < 0 || r.Set == nil || !metav1.IsControlledBy(&r.Pods[i], r.Set) {
		return nil
	}
	return &r.Pods[i]
}

// isReady asks the pod's Node too, since a pod on a Node that has only just died is still marked Ready.
func (r *Replica) isReady(name string) bool {
	pod := r.pod(name)
	if pod == nil || pod.DeletionTimestamp != nil {
		return false
	}
	saysReady := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	return saysReady && slices.ContainsFunc(r.Nodes, func(node *nodes.Node) bool { return node.Name == pod.Spec.NodeName && node.IsReady() })
}

// volumeOfClaim returns the volume that a claim is bound to, or nil.
func (r *Replica) volumeOfClaim(name string) *Volume {
	claim := r.Claims[name]
	if claim == nil {
		return nil
	}
	return r.Volumes[claim.Spec.VolumeName]
}

// isStranded says whether a replica waits for a disk that no Node has, and so is not being rebuilt.
func (r *Replica) isStranded(pod string) bool {
	stranded := false
	for _, name := range r.claimsOfPod(pod) {
		claim := r.Claims[name]
		if claim == nil || claim.DeletionTimestamp != nil {
			return false
		}
		if volume := r.volumeOfClaim(name); volume != nil && volume.FirstFit(r.Nodes) == nil {
			stranded = true
		}
	}
	return stranded
}

// IsDeleted says whether a recorded claim is gone, or going.
func (r *Replica) IsDeleted(recorded v1alpha1.Leftover) bool {
	claim := r.Claims[recorded.Name]
	return claim == nil || claim.UID != recorded.UID || claim.DeletionTimestamp != nil
}

// IsRetained says whether a recorded claim's volume would outlive the claim.
func (r *Replica) IsRetained(recorded v1alpha1.Leftover) bool {
	volume := r.volumeOfClaim(recorded.Name)
	return volume != nil && volume.UID == recorded.Volume.UID && volume.IsRetained
}

// OldPod returns the replica's pod if that is still bound to the deleted Node, where it keeps its claims from going.
func (r *Replica) OldPod(nodeName string) *corev1.Pod {
	pod := r.pod(r.Name)
	if pod == nil || pod.Spec.NodeName != nodeName {
		return nil
	}
	return pod
}
