package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Mode says how far a policy may go by itself.
// +kubebuilder:validation:Enum=DryRun;Manual;Automatic
type Mode string

// The modes.
const (
	ModeDryRun    Mode = "DryRun"
	ModeManual    Mode = "Manual"
	ModeAutomatic Mode = "Automatic"
)

// Disposition says what becomes of a class of Nodes.
type Disposition string

// The dispositions.
const (
	Keep   Disposition = "Keep"
	Delete Disposition = "Delete"
	// Failover is for stopped machines only.
	Failover Disposition = "Failover"
)

// WitnessRule says whether absence needs a witness.
// +kubebuilder:validation:Enum=Required;Optional
type WitnessRule string

// The witness rules.
const (
	WitnessesRequired WitnessRule = "Required"
	WitnessesOptional WitnessRule = "Optional"
)

// ProbeRule says whether a silent Node's host is dialled.
// +kubebuilder:validation:Enum=Enabled;Disabled
type ProbeRule string

// The probe rules.
const (
	ProbeEnabled  ProbeRule = "Enabled"
	ProbeDisabled ProbeRule = "Disabled"
)

// VolumeRule says what a drain does about attached volumes.
// +kubebuilder:validation:Enum=Release;Leave
type VolumeRule string

// The volume rules.
const (
	VolumesRelease VolumeRule = "Release"
	VolumesLeave   VolumeRule = "Leave"
)

// RestoreMode says who creates a wrongly deleted Node again.
// +kubebuilder:validation:Enum=Manual;Automatic
type RestoreMode string

// The restore modes.
const (
	RestoreManual    RestoreMode = "Manual"
	RestoreAutomatic RestoreMode = "Automatic"
)

// NodeCleanupPolicySpec says which Nodes to watch, whom to ask about their machines, and when to delete.
//
// +kubebuilder:validation:XValidation:rule="!has(self.fastTrack) || !has(self.fastTrack.notReadyFor) || !self.fastTrack.notReadyFor.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') || !self.notReadyFor.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') || duration(self.fastTrack.notReadyFor) <= duration(self.notReadyFor)",fieldPath=".fastTrack.notReadyFor",message="must not be slower than the policy's own notReadyFor"
// +kubebuilder:validation:XValidation:rule="!has(self.fastTrack) || !has(self.fastTrack.graceWindow) || !self.fastTrack.graceWindow.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') || !self.graceWindow.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') || duration(self.fastTrack.graceWindow) <= duration(self.graceWindow)",fieldPath=".fastTrack.graceWindow",message="must not be slower than the policy's own graceWindow"
type NodeCleanupPolicySpec struct {
	// nodeSelector picks the policy's Nodes by label. {} selects every Node.
	NodeSelector NodeSelector `json:"nodeSelector"`

	// sources are asked whether a Node's machine exists. A Node is gone when at
	// least one says so and every other agrees or does not own the Node.
	// Beside other sources, lease decides only for the Nodes on which they have no opinion.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	// +kubebuilder:validation:XValidation:rule="size(self.filter(s, has(s.lease))) <= 1",message="lease can be among the sources only once"
	Sources []Source `json:"sources"`

	// mode is DryRun (report only), Manual (each deletion waits for approval) or Automatic.
	// +optional
	// +kubebuilder:default=DryRun
	Mode Mode `json:"mode,omitempty"`

	// priority decides between policies that select the same Node. The highest
	// wins. A tie is reported as a conflict, and keeps the Node.
	// +optional
	// +kubebuilder:default=0
	Priority int32 `json:"priority,omitempty"`

	// notReadyFor is how long a Node must be NotReady before its sources are asked.
	// +optional
	// +kubebuilder:default="5m"
	NotReadyFor Duration `json:"notReadyFor,omitempty"`

	// confirmations is how many Gone verdicts in a row a deletion needs.
	// +optional
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=100
	Confirmations int32 `json:"confirmations,omitempty"`

	// graceWindow is the least time from the first of those verdicts to the last.
	// +optional
	// +kubebuilder:default="5m"
	GraceWindow Duration `json:"graceWindow,omitempty"`

	// fastTrack, when set, replaces notReadyFor and graceWindow where the evidence is hard: the machine
	// is marked destroyed, or is remembered and not found, or is powered off under Failover.
	// +optional
	FastTrack *FastTrack `json:"fastTrack,omitempty"`

	// witnesses is Required if absence counts only from a source that also finds a
	// Ready Node. Optional suits a pool that scales to zero.
	// +optional
	// +kubebuilder:default=Required
	Witnesses WitnessRule `json:"witnesses,omitempty"`

	// probe is Enabled if a Node that lease or talos presumes gone is held while its host answers at the kubelet's port.
	// +optional
	// +kubebuilder:default=Enabled
	Probe ProbeRule `json:"probe,omitempty"`

	// stoppedMachines is Delete if a machine that is fully powered off counts as
	// absent, as in a spot pool. With Failover its Node stays, and gets the out-of-service
	// taint, so that its pods and volumes move. A paused, suspended or stopping one is always kept.
	// +optional
	// +kubebuilder:default=Keep
	// +kubebuilder:validation:Enum=Keep;Delete;Failover
	StoppedMachines Disposition `json:"stoppedMachines,omitempty"`

	// controlPlane is Delete if Nodes with a control-plane, master or etcd role may go
	// without approval, on Terminated or Absent evidence.
	// +optional
	// +kubebuilder:default=Keep
	// +kubebuilder:validation:Enum=Keep;Delete
	ControlPlane Disposition `json:"controlPlane,omitempty"`

	// managedNodes is Delete if Nodes of Karpenter, Cluster API, Gardener, OpenShift or TopoLVM may go
	// without approval, on Terminated or Absent evidence.
	// +optional
	// +kubebuilder:default=Keep
	// +kubebuilder:validation:Enum=Keep;Delete
	ManagedNodes Disposition `json:"managedNodes,omitempty"`

	// drain tunes the steps between the cordon and the delete.
	// +optional
	// +kubebuilder:default={}
	Drain Drain `json:"drain,omitzero"`

	// limits bound the harm of a wrong answer.
	// +optional
	// +kubebuilder:default={}
	Limits Limits `json:"limits,omitzero"`

	// etcdMemberRemoval, when set, removes a dead Talos control plane's etcd member before its Node is deleted.
	// +optional
	EtcdMemberRemoval *EtcdMemberRemoval `json:"etcdMemberRemoval,omitempty"`

	// deleteLocalClaims, when set, deletes a StatefulSet's claims on a destroyed machine's disks, so that its replica starts again elsewhere, empty.
	// It needs the rights of the component config/components/local-claims, or of the chart value localClaims.enabled.
	// +optional
	DeleteLocalClaims *DeleteLocalClaims `json:"deleteLocalClaims,omitempty"`

	// restore is Automatic if the operator undoes a wrong delete: it creates the Node again when its kubelet turns out to run,
	// and gives a machine that registers again what its Node had. With Manual it only reports those, for the restore command.
	// +optional
	// +kubebuilder:default=Automatic
	Restore RestoreMode `json:"restore,omitempty"`

	// notify, when set, has a message sent when many Nodes fail together, when Nodes wait for a person, are deleted, failed over
	// or restored, when a delete turns out wrong, when pods are stranded, and when a source is blind or keeps failing.
	// +optional
	Notify *Notify `json:"notify,omitempty"`

	// keepRecordsFor is how long a deleted Node's record stays. It is at least 1h.
	// +optional
	// +kubebuilder:default="168h"
	// +kubebuilder:validation:XValidation:rule="!self.matches('^([0-9]{1,5}([.][0-9]{1,3})?[hms]){1,3}$') || duration(self) >= duration('1h')",message="must be at least 1h, such as 168h"
	KeepRecordsFor Duration `json:"keepRecordsFor,omitempty"`
}

// DeleteLocalClaims says which local claims may be deleted.
type DeleteLocalClaims struct {
	// storageClasses are the classes whose claims may go, such as local-path.
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=253
	StorageClasses []string `json:"storageClasses"`
}

// Notify says where messages go.
type Notify struct {
	// secretRef names a Secret whose key "url" gets one JSON POST for each message.
	SecretRef SecretRef `json:"secretRef"`

	// format is the shape of the body: JSON for a program of your own, Slack, Discord, Teams, or Text, which has the one field "text".
	// +optional
	// +kubebuilder:default=JSON
	Format NotifyFormat `json:"format,omitempty"`
}

// NotifyFormat is the shape of a message's body.
// +kubebuilder:validation:Enum=JSON;Slack;Discord;Teams;Text
type NotifyFormat string

// The formats.
const (
	NotifyJSON    NotifyFormat = "JSON"
	NotifySlack   NotifyFormat = "Slack"
	NotifyDiscord NotifyFormat = "Discord"
	NotifyTeams   NotifyFormat = "Teams"
	NotifyText    NotifyFormat = "Text"
)

// FastTrack holds the times for hard evidence.
//
// +kubebuilder:validation:XValidation:rule="has(self.notReadyFor) && has(self.graceWindow)",message="needs both notReadyFor and graceWindow, as in {notReadyFor: 5s, graceWindow: 20s}"
type FastTrack struct {
	// notReadyFor is required, and at most the policy's own.
	// +optional
	NotReadyFor Duration `json:"notReadyFor,omitempty"`

	// graceWindow is required, and at most the policy's own.
	// +optional
	GraceWindow Duration `json:"graceWindow,omitempty"`
}

// Drain tunes the steps between the cordon and the delete.
type Drain struct {
	// timeout is how long evictions, and a cordon or taint that is refused, are tried.
	// +optional
	// +kubebuilder:default="1m"
	Timeout Duration `json:"timeout,omitempty"`

	// volumes is Release to free attached volumes with the out-of-service taint, or Leave.
	// +optional
	// +kubebuilder:default=Release
	Volumes VolumeRule `json:"volumes,omitempty"`
}

// Limits bound the harm of a wrong answer.
type Limits struct {
	// deletionsPerHour is the most Nodes that the policy deletes or fails over in any hour without approval.
	// +optional
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=0
	DeletionsPerHour *int32 `json:"deletionsPerHour,omitempty"`

	// massFailurePercent is the share of Nodes that may fail within ten minutes before it counts as a mass failure.
	// Within a day, half of them may fail, or this share if it is larger.
	// +optional
	// +kubebuilder:default=30
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	MassFailurePercent *int32 `json:"massFailurePercent,omitempty"`

	// settleFor is how long a mass failure holds its Nodes.
	// +optional
	// +kubebuilder:default="1h"
	SettleFor Duration `json:"settleFor,omitempty"`
}

// EtcdMemberRemoval turns on the removal of dead Talos etcd members.
type EtcdMemberRemoval struct {
	// secretRef names a Secret whose key "config" is a talosconfig with the os:admin role.
	SecretRef SecretRef `json:"secretRef"`
}

// NodeCleanupPolicyStatus says whether the policy can do its work.
type NodeCleanupPolicyStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, which is the summary, SourcesTrusted, SourcesAnswering and MemoryIntact.
	// A policy with notify also has Notifying, and one that is paused has Paused.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// mode is the mode in force: spec.mode, or DryRun while the policy is paused or the operator runs with --dry-run.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// nodes is how many Nodes the policy governs.
	// +optional
	Nodes int32 `json:"nodes"`

	// covered is how many of those Nodes a source owns, as in 8/9.
	// +optional
	Covered string `json:"covered,omitempty"`

	// identified is how many of those Nodes have a remembered machine.
	// +optional
	Identified int32 `json:"identified"`

	// notReady is how many of those Nodes are NotReady.
	// +optional
	NotReady int32 `json:"notReady"`

	// held is how many Nodes are in the phase Held.
	// +optional
	Held int32 `json:"held"`

	// waiting is how many of those need a person, and since when, as in "30 since 2030-01-31T18:00:00Z".
	// +optional
	Waiting string `json:"waiting,omitempty"`

	// failedOver is how many Nodes are in the phase FailedOver.
	// +optional
	FailedOver int32 `json:"failedOver"`

	// deleted is how many Nodes the policy deleted, among the records that are still kept.
	// +optional
	Deleted int32 `json:"deleted"`

	// notifiedUntil is the time up to which the receiver has been told of all that needs a person. After a restart, the operator sends what came later.
	// +optional
	NotifiedUntil *metav1.MicroTime `json:"notifiedUntil,omitempty"`
}

// NodeCleanupPolicy says how the dead Nodes of one pool are found and removed.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=ncp
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.status.mode`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Covered,type=string,JSONPath=`.status.covered`
// +kubebuilder:printcolumn:name=NotReady,type=integer,JSONPath=`.status.notReady`
// +kubebuilder:printcolumn:name=Held,type=integer,JSONPath=`.status.held`
// +kubebuilder:printcolumn:name=Deleted,type=integer,JSONPath=`.status.deleted`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Waiting,type=string,JSONPath=`.status.waiting`
// +kubebuilder:printcolumn:name=Paused,type=date,JSONPath=`.status.conditions[?(@.type=="Paused")].lastTransitionTime`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type NodeCleanupPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which Nodes to watch, whom to ask about their machines, and when to delete.
	Spec NodeCleanupPolicySpec `json:"spec"`
	// status says whether the policy can do its work.
	// +optional
	Status NodeCleanupPolicyStatus `json:"status,omitzero"`
}

// NodeCleanupPolicyList is a list of policies.
// +kubebuilder:object:root=true
type NodeCleanupPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeCleanupPolicy `json:"items"`
}
