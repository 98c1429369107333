package v1alpha1

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Phase is where a Node stands in the state machine.
type Phase string

// The phases.
const (
	PhaseWatching   Phase = "Watching"
	PhaseConfirming Phase = "Confirming"
	PhaseHeld       Phase = "Held"
	PhaseDraining   Phase = "Draining"
	PhaseFailedOver Phase = "FailedOver"
	PhaseDeleted    Phase = "Deleted"
	PhaseRestored   Phase = "Restored"
)

// Verdict is what a source says of a Node's machine.
type Verdict string

// The verdicts.
const (
	VerdictRunning Verdict = "Running"
	VerdictStopped Verdict = "Stopped"
	VerdictGone    Verdict = "Gone"
	VerdictUnknown Verdict = "Unknown"
	VerdictNotMine Verdict = "NotMine"
)

// Evidence grades a Gone verdict.
type Evidence string

// The grades of evidence, strongest first.
const (
	// EvidenceTerminated means that the provider returns the machine, marked destroyed.
	EvidenceTerminated Evidence = "Terminated"
	// EvidenceAbsent means that the provider has no machine of that id.
	EvidenceAbsent Evidence = "Absent"
	// EvidencePresumed means no machine of that name or address, or a long silence.
	EvidencePresumed Evidence = "Presumed"
)

// Undo says who undoes a delete that turns out wrong.
type Undo string

// The ways to undo a delete.
const (
	UndoByPolicy  Undo = "ByPolicy"
	UndoOnCommand Undo = "OnCommand"
)

// NodeCleanupSpec names the Node, and carries approvals.
type NodeCleanupSpec struct {
	// nodeName is the Node's name.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; only approvals and the retirement can be edited"
	NodeName string `json:"nodeName"`

	// nodeUID tells the Node from others that had its name.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; only approvals and the retirement can be edited"
	NodeUID types.UID `json:"nodeUID"`

	// approvedHolds lifts the holds that it names. The operator empties it whenever the count is reset. While status.interrupted is set, it waits for the new count.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:Enum=AwaitingApproval;ControlPlane;ManagedElsewhere;Unwitnessed;SourceBlind;Storage;DisruptionBudget;MassFailure;RateLimited;EtcdMember;MemoryLost;SilenceExpected;VerdictRefuted;StaleProviderID;HostAnswers
	ApprovedHolds []Hold `json:"approvedHolds,omitempty"`

	// approvals are the latest that the approve command has made. They stay when approvedHolds is emptied, and lift nothing.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	Approvals []Approval `json:"approvals,omitempty"`

	// retirement is a person's word that the machine is gone for good. The retire command sets it.
	// +optional
	Retirement *Retirement `json:"retirement,omitempty"`
}

// Retirement says who declared a machine gone, and in which outage of its Node. It counts in no other.
type Retirement struct {
	// by is the user, as the API server named them to the command.
	// +kubebuilder:validation:MaxLength=256
	By string `json:"by"`
	// at is when.
	At metav1.MicroTime `json:"at"`
	// reason is the user's own.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
	// lastTransitionTime is that of the Node's Ready condition.
	LastTransitionTime metav1.MicroTime `json:"lastTransitionTime"`
	// bootID is the Node's boot id.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	BootID string `json:"bootID,omitempty"`
}

// Approval says who lifted which holds, when and why.
type Approval struct {
	// by is the user, as the API server named them to the command.
	// +kubebuilder:validation:MaxLength=256
	By string `json:"by"`
	// at is when.
	At metav1.Time `json:"at"`
	// holds are those that were lifted.
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Holds []Hold `json:"holds"`
	// reason is the user's own.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Reason string `json:"reason,omitempty"`
}

// NodeCleanupStatus is the state machine's state for one Node.
//
// +structType=atomic
type NodeCleanupStatus struct {
	// phase is Watching, Confirming, Held, Draining, FailedOver, Deleted or Restored.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// reason says in one word why the Node is in this phase.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// message says why, and what to do about it.
	// +optional
	Message string `json:"message,omitempty"`
	// policy is the policy that governs the Node.
	// +optional
	Policy string `json:"policy,omitempty"`
	// holds lists all that keeps a Node whose count is complete.
	// +optional
	// +listType=atomic
	Holds []Hold `json:"holds,omitempty"`
	// holdDetails explains each of the holds.
	// +optional
	// +listType=atomic
	HoldDetails []HoldDetail `json:"holdDetails,omitempty"`

	// waitingSince is since when the Node's holds have needed a person. It is unset if time will lift them, and under an opt-out or a DryRun.
	// +optional
	WaitingSince *metav1.MicroTime `json:"waitingSince,omitempty"`

	// verdict is what the sources last said together: Running, Stopped, Gone, Unknown or NotMine.
	// Gone is any answer that counts towards a delete or a failover. The evidence and the reason say what was seen.
	// +optional
	Verdict Verdict `json:"verdict,omitempty"`
	// evidence grades a Gone verdict: Terminated, Absent or Presumed.
	// +optional
	Evidence Evidence `json:"evidence,omitempty"`
	// verdictSince is when the sources began to give this verdict.
	// +optional
	VerdictSince *metav1.MicroTime `json:"verdictSince,omitempty"`
	// sources holds each source's last verdict.
	// +optional
	// +listType=atomic
	Sources []SourceVerdict `json:"sources,omitempty"`

	// confirmations is the count of Gone verdicts in a row.
	// +optional
	Confirmations int32 `json:"confirmations"`
	// confirmed shows that count beside the one that is needed, as in 2/3.
	// +optional
	Confirmed string `json:"confirmed,omitempty"`
	// notReadySince is when the Node became NotReady, by the operator's clock if it saw that happen.
	// +optional
	NotReadySince *metav1.MicroTime `json:"notReadySince,omitempty"`
	// firstGoneAt is when the first verdict of the count was asked for.
	// +optional
	FirstGoneAt *metav1.MicroTime `json:"firstGoneAt,omitempty"`
	// lastGoneAt is when the latest verdict of the count was asked for.
	// +optional
	LastGoneAt *metav1.MicroTime `json:"lastGoneAt,omitempty"`
	// goneSince is when the first trusted Gone was asked for. Unlike firstGoneAt, it outlasts a source's failure to answer.
	// +optional
	GoneSince *metav1.MicroTime `json:"goneSince,omitempty"`
	// interrupted is set from when a source's failure to answer has reset the count, until the count is complete again.
	// +optional
	Interrupted *InterruptedCount `json:"interrupted,omitempty"`
	// earliestDeletion is the soonest that the Node is drained and deleted without an approval, if the sources go on saying the same.
	// It takes the time-outs, the count and the holds into account, and is unset while waiting is not enough.
	// +optional
	EarliestDeletion *metav1.MicroTime `json:"earliestDeletion,omitempty"`
	// earliestFailover takes the place of earliestDeletion for a machine that is off under stoppedMachines: Failover.
	// +optional
	EarliestFailover *metav1.MicroTime `json:"earliestFailover,omitempty"`
	// expectedHolds are the holds that will apply once the count is complete, as far as they can be foreseen.
	// +optional
	// +listType=atomic
	ExpectedHolds []Hold `json:"expectedHolds,omitempty"`

	// basis is what the count rests on. A change to it resets the count.
	// +optional
	Basis Basis `json:"basis,omitzero"`
	// leaseRenewTime is the Lease's renewTime, as read after a Gone verdict.
	// +optional
	LeaseRenewTime *metav1.MicroTime `json:"leaseRenewTime,omitempty"`
	// massFailure is set if the Node failed as part of a mass failure.
	// +optional
	MassFailure *MassFailure `json:"massFailure,omitempty"`
	// hadStorage is true if the Node has had volumes, or pods that must not run twice, since it fell silent.
	// +optional
	HadStorage bool `json:"hadStorage,omitempty"`
	// failedOverAt is when the Node was first failed over in this outage.
	// +optional
	FailedOverAt *metav1.MicroTime `json:"failedOverAt,omitempty"`
	// voidRetirement is the time of a retirement that no longer counts, since the machine has shown life after it.
	// +optional
	VoidRetirement *metav1.MicroTime `json:"voidRetirement,omitempty"`
	// drain is the progress of the drain.
	// +optional
	Drain *DrainStatus `json:"drain,omitempty"`
	// failover is set in the phase FailedOver.
	// +optional
	Failover *FailoverStatus `json:"failover,omitempty"`
	// writeFailure is set while one of the operator's writes for this Node keeps failing.
	// +optional
	WriteFailure *WriteFailure `json:"writeFailure,omitempty"`

	// deletedAt is when the Node was deleted.
	// +optional
	DeletedAt *metav1.MicroTime `json:"deletedAt,omitempty"`
	// deletedByOther is true if someone other than the operator deleted the Node.
	// +optional
	DeletedByOther bool `json:"deletedByOther,omitempty"`
	// undo is set while the operator waits for a deleted Node's machine to come back, and keeps its Lease for that.
	// It is ByPolicy if the policy's restore then applies, or OnCommand if a person may have meant the delete.
	// +optional
	Undo Undo `json:"undo,omitempty"`
	// returnedAt is when the delete turned out wrong: the kubelet renewed its Lease, or the same installation registered again.
	// +optional
	ReturnedAt *metav1.MicroTime `json:"returnedAt,omitempty"`
	// restoredAt is when the Node was created again.
	// +optional
	RestoredAt *metav1.MicroTime `json:"restoredAt,omitempty"`
	// leftBehind names the local volumes, attachments, pods and budgets that the drain could not deal with.
	// +optional
	// +listType=atomic
	LeftBehind []string `json:"leftBehind,omitempty"`

	// leftovers is what stays broken after the Node has gone. Each entry is dropped once it is put right. It holds at most 64.
	// +optional
	// +listType=atomic
	Leftovers []Leftover `json:"leftovers,omitempty"`
	// leftoversOmitted counts those that had no room. They are not followed.
	// +optional
	LeftoversOmitted int32 `json:"leftoversOmitted,omitempty"`
	// strandedSince is since when a pod has been Pending for one of the leftovers, and has needed a person. The record stays meanwhile.
	// +optional
	StrandedSince *metav1.MicroTime `json:"strandedSince,omitempty"`

	// manifest is the Node without the operator's cordon and taints. A restore starts from it.
	// +optional
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest *runtime.RawExtension `json:"manifest,omitempty"`
}

// InterruptedCount is where a Node stood before a source failed to answer.
type InterruptedCount struct {
	// reason is that of the verdicts that were counted. Approvals apply only to a new count of the same verdicts.
	Reason Reason `json:"reason"`
	// holds are those that kept the Node. They can be approved meanwhile.
	// +optional
	// +listType=atomic
	Holds []HoldDetail `json:"holds,omitempty"`
	// waitingSince is since when those holds have needed a person.
	// +optional
	WaitingSince *metav1.MicroTime `json:"waitingSince,omitempty"`
}

// FailoverStatus is the progress of a failover.
type FailoverStatus struct {
	// startedAt is when the Node was first to get the out-of-service taint.
	StartedAt metav1.MicroTime `json:"startedAt"`
	// returnedAt is when the machine is taken to have been started again, while old pods or attachments were left.
	// +optional
	ReturnedAt *metav1.MicroTime `json:"returnedAt,omitempty"`
}

// HoldDetail explains one hold of one Node.
type HoldDetail struct {
	// name is the hold.
	Name Hold `json:"name"`
	// why says why it applies, and the way out where that is no approval.
	Why string `json:"why"`
	// approvable is false also for those cases of a hold that no approval lifts, such as the last control plane.
	Approvable bool `json:"approvable"`
}

// HoldNames returns the names of those holds.
func HoldNames(details []HoldDetail) []Hold {
	var names []Hold
	for _, detail := range details {
		names = append(names, detail.Name)
	}
	return names
}

// SourceVerdict is what one source last said.
type SourceVerdict struct {
	// source is the source's kind, numbered if the policy has several of that kind.
	// It is cluster for what the other Nodes show, and retire for a person's word.
	Source string `json:"source"`
	// verdict is Running, Stopped, Gone, Unknown or NotMine.
	Verdict Verdict `json:"verdict"`
	// evidence grades a Gone verdict.
	// +optional
	Evidence Evidence `json:"evidence,omitempty"`
	// reason refines the verdict.
	// +optional
	Reason Reason `json:"reason,omitempty"`
	// message is what the source saw.
	// +optional
	Message string `json:"message,omitempty"`
	// machine is the providerID of the machine that the source found for the Node while that was Ready.
	// +optional
	Machine string `json:"machine,omitempty"`
	// controlPlane is true if the source has known the machine as a control plane, whatever the Node's labels say.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`

	// bootedAgain is true if the machine has booted under another Node since, so that nothing of this Node runs on it.
	// +optional
	BootedAgain bool `json:"bootedAgain,omitempty"`

	// witness is a live Node that the source found in the same round.
	// +optional
	Witness string `json:"witness,omitempty"`
	// doubts say why this Gone cannot be trusted yet.
	// +optional
	// +listType=atomic
	Doubts []Doubt `json:"doubts,omitempty"`
	// missingSince is when the source began to miss the machine, for a source that waits before it says Gone.
	// +optional
	MissingSince *metav1.MicroTime `json:"missingSince,omitempty"`
	// goneKey is a digest of the id that the source called Gone. If the Node shows life again, that id stops counting against it.
	// +optional
	GoneKey string `json:"goneKey,omitempty"`
	// onlyOff is true if goneKey is about a machine that was only powered off, which a new boot does not refute.
	// +optional
	OnlyOff bool `json:"onlyOff,omitempty"`
	// foundWith identifies the settings and Secret version with which the source has found this machine.
	// +optional
	FoundWith string `json:"foundWith,omitempty"`
}

// Doubt is one reason not to trust a source's Gone.
type Doubt struct {
	// reason is SourceBlind, Unwitnessed, SurveyPending, MemoryLost, HostAnswers, VerdictRefuted or StaleProviderID.
	Reason Reason `json:"reason"`
	// message explains it.
	Message string `json:"message"`
}

// Basis is what a count of verdicts rests on.
type Basis struct {
	// bootID is the Node's boot id.
	// +optional
	BootID string `json:"bootID,omitempty"`
	// systemUUID is the Node's system UUID.
	// +optional
	SystemUUID string `json:"systemUUID,omitempty"`
	// providerID is the id by which the machine is looked up.
	// +optional
	ProviderID string `json:"providerID,omitempty"`
	// sources is a digest of the policy's sources.
	// +optional
	Sources string `json:"sources,omitempty"`
}

// MassFailure marks a Node that failed together with many others.
type MassFailure struct {
	// endedAt is when recovery, removal or replacement ended the mass failure. It is unset while that lasts.
	// +optional
	EndedAt *metav1.MicroTime `json:"endedAt,omitempty"`
}

// DrainStatus is the progress of a drain.
type DrainStatus struct {
	// startedAt is when the drain began.
	StartedAt metav1.MicroTime `json:"startedAt"`
	// evictedAt is when every eviction had been accepted, or drain.timeout ended.
	// +optional
	EvictedAt *metav1.MicroTime `json:"evictedAt,omitempty"`
	// attachments is how many VolumeAttachments the Node had when the evictions ended.
	// +optional
	Attachments *int32 `json:"attachments,omitempty"`
	// volumesReleasedAt is when the operator decided to set the out-of-service taint.
	// +optional
	VolumesReleasedAt *metav1.MicroTime `json:"volumesReleasedAt,omitempty"`
	// etcdMember is the id, in hexadecimal, of the one etcd member that this drain may remove.
	// +optional
	EtcdMember string `json:"etcdMember,omitempty"`
	// resumeAt is the namespace and name of the first pod that the last round of evictions did not reach.
	// +optional
	ResumeAt string `json:"resumeAt,omitempty"`
	// leftOut has the marks that the drain goes on without, since the API server refused them for drain.timeout.
	// +optional
	// +listType=atomic
	LeftOut []RefusedMark `json:"leftOut,omitempty"`
}

// Mark is the cordon, or one of the taints that the operator sets.
type Mark string

// The marks.
const (
	MarkCordon            Mark = "Cordon"
	MarkOutOfServiceTaint Mark = "OutOfServiceTaint"
	MarkShutdownTaint     Mark = "ShutdownTaint"
)

// RefusedMark is a mark that could not be set.
type RefusedMark struct {
	// mark is Cordon, OutOfServiceTaint or ShutdownTaint.
	Mark Mark `json:"mark"`
	// message has the API server's own words.
	Message string `json:"message"`
}

// Write is a kind of write that the operator makes.
type Write string

// The kinds of write.
const (
	WriteMarks        Write = "Marks"
	WriteEviction     Write = "Eviction"
	WriteDelete       Write = "Delete"
	WriteLease        Write = "Lease"
	WriteRestore      Write = "Restore"
	WriteClaims       Write = "Claims"
	WriteRecord       Write = "Record"
	WriteMemory       Write = "Memory"
	WritePolicyStatus Write = "PolicyStatus"
	// WriteRead stands for a read that keeps failing, which is reported as a write is.
	WriteRead Write = "Read"
)

// AllWrites lists the kinds of write.
func AllWrites() []Write {
	return []Write{WriteMarks, WriteEviction, WriteDelete, WriteLease, WriteRestore, WriteClaims, WriteRecord, WriteMemory, WritePolicyStatus, WriteRead}
}

// WriteFailure is a write that the API server refuses, or that has failed several times in a row.
type WriteFailure struct {
	// write is Marks (the cordon and taints), Eviction, Delete, Lease, Restore, Claims, Record,
	// Memory (the remembered machines and refuted verdicts), or Read for a read that the next step needs.
	Write Write `json:"write"`
	// message has the API server's own words.
	Message string `json:"message"`
	// since is when the write began to fail.
	Since metav1.MicroTime `json:"since"`
}

// NodeCleanup is the record of one NotReady or deleted Node: what its sources said, and what was done about it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=nc
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.nodeName`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:selectablefield:JSONPath=`.status.reason`
// +kubebuilder:selectablefield:JSONPath=`.status.policy`
// +kubebuilder:printcolumn:name=Node,type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name=Policy,type=string,JSONPath=`.status.policy`
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name=Confirmed,type=string,JSONPath=`.status.confirmed`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.reason`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.message`
type NodeCleanup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the Node, and carries approvals.
	Spec NodeCleanupSpec `json:"spec"`
	// status is the state machine's state.
	// +optional
	Status NodeCleanupStatus `json:"status,omitzero"`
}

// RecordName returns the name of a Node's record.
func RecordName(nodeName string, uid types.UID) string {
	// With the dash between them, these make the 253 characters that an object's name may have.
	const (
		maxNodeNameLength = 244
		maxUIDLength      = 8
	)
	prefix := nodeName[:min(len(nodeName), maxNodeNameLength)]
	prefix = strings.TrimRight(prefix, ".-")
	suffix := string(uid[:min(len(uid), maxUIDLength)])
	return prefix + "-" + suffix
}

// NodeCleanupList is a list of records.
// +kubebuilder:object:root=true
type NodeCleanupList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []NodeCleanup `json:"items"`
}
