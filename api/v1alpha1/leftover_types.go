package v1alpha1

import "k8s.io/apimachinery/pkg/types"

// LeftoverKind is the kind of object that a deleted Node has left.
type LeftoverKind string

// The kinds of leftover.
const (
	LeftoverClaim      LeftoverKind = "PersistentVolumeClaim"
	LeftoverVolume     LeftoverKind = "PersistentVolume"
	LeftoverAttachment LeftoverKind = "VolumeAttachment"
	LeftoverLonghorn   LeftoverKind = "LonghornNode"
	LeftoverOSD        LeftoverKind = "CephOSD"
	LeftoverEtcdMember LeftoverKind = "EtcdMember"
)

// ClaimDeletion is how far deleteLocalClaims has come with a claim.
type ClaimDeletion string

// The stages of a claim's deletion.
const (
	// DeletionStarted is recorded before the first write, so that all of a pod's claims go even if the operator is stopped in between.
	DeletionStarted ClaimDeletion = "Started"
	DeletionDone    ClaimDeletion = "Done"
	// DeletionRefused is final: a source has seen the machine since the Node was deleted.
	DeletionRefused ClaimDeletion = "Refused"
)

// Leftover is one thing that stays broken after its Node has gone.
type Leftover struct {
	// kind is PersistentVolumeClaim for a local claim, PersistentVolume for the volume of a claim that the operator has deleted,
	// VolumeAttachment, LonghornNode, CephOSD or EtcdMember.
	Kind LeftoverKind `json:"kind"`
	// namespace is the object's, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// name is the object's name, or an OSD's id.
	Name string `json:"name"`
	// uid tells the object from a later one of its name. It is unset for what the operator does not read itself.
	// +optional
	UID types.UID `json:"uid,omitempty"`
	// volume is the PersistentVolume that this is about.
	// +optional
	Volume *LeftoverVolumeRef `json:"volume,omitempty"`
	// pod is the pod that needs it.
	// +optional
	Pod *LeftoverPod `json:"pod,omitempty"`
	// stranded is true while that pod is Pending.
	// +optional
	Stranded bool `json:"stranded,omitempty"`
	// fix is the command that puts it right, and what that destroys.
	// +optional
	Fix string `json:"fix,omitempty"`
	// deletion is Started, Done or Refused, for a claim that deleteLocalClaims has dealt with.
	// +optional
	Deletion ClaimDeletion `json:"deletion,omitempty"`
	// keptBecause is the condition that keeps deleteLocalClaims from deleting the claim.
	// +optional
	KeptBecause string `json:"keptBecause,omitempty"`
}

// LeftoverVolumeRef is a PersistentVolume as it was before the Node went.
type LeftoverVolumeRef struct {
	// name is the volume's name.
	Name string `json:"name"`
	// uid tells the volume from a later one of its name.
	UID types.UID `json:"uid"`
	// storageClass is the volume's.
	// +optional
	StorageClass string `json:"storageClass,omitempty"`
	// claim is the namespace and name of the claim that it was bound to.
	// +optional
	Claim string `json:"claim,omitempty"`
	// singleHost is true if its node affinity can fit no other host.
	// +optional
	SingleHost bool `json:"singleHost,omitempty"`
}

// PodManager is the kind of controller that makes a pod and its claims again.
type PodManager string

// The managers that the operator knows.
const (
	ManagerStatefulSet   PodManager = "StatefulSet"
	ManagerCloudNativePG PodManager = "CloudNativePG"
	ManagerStrimzi       PodManager = "Strimzi"
)

// LeftoverPod is a pod that needs a leftover.
type LeftoverPod struct {
	// namespace is the pod's.
	Namespace string `json:"namespace"`
	// name is the pod's.
	Name string `json:"name"`
	// manager is StatefulSet, CloudNativePG or Strimzi, or is unset for any other.
	// +optional
	Manager PodManager `json:"manager,omitempty"`
	// group is the name of that StatefulSet or cluster.
	// +optional
	Group string `json:"group,omitempty"`
}
