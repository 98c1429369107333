package v1alpha1

// Hold is a reason to keep a Node that would otherwise be deleted or failed over now.
type Hold string

// The holds. A held record's reason is the first of its holds.
const (
	// HoldOptedOut means that the Node has an opt-out annotation, or the opt-out of Scaleway or Omni.
	HoldOptedOut Hold = "OptedOut"
	// HoldDryRun means that the policy is a DryRun or is paused, or that the operator runs with --dry-run.
	HoldDryRun Hold = "DryRun"
	// HoldPolicyConflict means that two policies of the same priority select the Node.
	HoldPolicyConflict Hold = "PolicyConflict"
	// HoldMissingPermission means that the operator's role lacks a right that the drain or the delete needs.
	// For a machine that is only presumed gone, that includes the rights to keep its Lease.
	HoldMissingPermission Hold = "MissingPermission"
	// HoldVerdictRefuted means that the Node once showed life after a source gave this verdict, so only a person can tell that it is true now.
	HoldVerdictRefuted Hold = "VerdictRefuted"
	// HoldStaleProviderID means that the verdict is about a machine that was replaced, and not about the one that last ran the Node.
	HoldStaleProviderID Hold = "StaleProviderID"
	// HoldSourceBlind means that the source misses a Node that is alive.
	HoldSourceBlind Hold = "SourceBlind"
	// HoldUnwitnessed means that the source has not proved that it can see.
	HoldUnwitnessed Hold = "Unwitnessed"
	// HoldMemoryLost means that the operator's memory was lost, in which the Node may have refuted such a verdict.
	HoldMemoryLost Hold = "MemoryLost"
	// HoldHostAnswers means that the machine is only presumed gone, and that something answers at the Node's address.
	HoldHostAnswers Hold = "HostAnswers"
	// HoldMassFailure means that many Nodes failed together, or that the policy has lost most of its Nodes within a day.
	HoldMassFailure Hold = "MassFailure"
	// HoldSilenceExpected means that the machine is only presumed gone, and that the Node is an edge Node or under maintenance.
	HoldSilenceExpected Hold = "SilenceExpected"
	// HoldControlPlane means that the Node has a control-plane, master or etcd role, or the static pod of etcd or the API server.
	HoldControlPlane Hold = "ControlPlane"
	// HoldEtcdMember means that the Node's etcd member may not be removed yet.
	HoldEtcdMember Hold = "EtcdMember"
	// HoldManagedElsewhere means that deleting the Node can make another controller destroy the machine or its volume claims.
	HoldManagedElsewhere Hold = "ManagedElsewhere"
	// HoldStorage means that a machine has volumes or pods of a StatefulSet, and is only presumed gone or went missing in a mass failure.
	HoldStorage Hold = "Storage"
	// HoldDisruptionBudget means that a budget refuses to let a pod go from a machine that is only presumed gone.
	HoldDisruptionBudget Hold = "DisruptionBudget"
	// HoldAwaitingApproval means that the policy's mode is Manual.
	HoldAwaitingApproval Hold = "AwaitingApproval"
	// HoldRateLimited means that the policy's deletionsPerHour is used up.
	HoldRateLimited Hold = "RateLimited"
)

// AllHolds lists the holds in the order in which a record reports them.
func AllHolds() []Hold {
	return []Hold{
		HoldOptedOut, HoldDryRun, HoldPolicyConflict, HoldMissingPermission,
		HoldVerdictRefuted, HoldStaleProviderID, HoldSourceBlind, HoldUnwitnessed, HoldMemoryLost,
		HoldHostAnswers, HoldMassFailure, HoldSilenceExpected, HoldControlPlane, HoldEtcdMember, HoldManagedElsewhere,
		HoldStorage, HoldDisruptionBudget, HoldAwaitingApproval, HoldRateLimited,
	}
}

// Approvable says whether spec.approvedHolds may name the hold.
func (h Hold) Approvable() bool {
	switch h {
	case HoldOptedOut, HoldDryRun, HoldPolicyConflict, HoldMissingPermission:
		return false
	default:
		return true
	}
}

// Reason says in one word why a record, a verdict or a condition is as it is.
type Reason string

// Reasons of records and verdicts.
const (
	// ReasonNotAskedYet means that the sources have not answered since the record was made or reset.
	ReasonNotAskedYet Reason = "NotAskedYet"
	// ReasonMachineRunning means that a source finds the machine running. For a deleted Node, its kubelet is silent all the same.
	ReasonMachineRunning Reason = "MachineRunning"
	// ReasonMachineExists means that a source finds the machine in a state that is neither running nor stopped.
	ReasonMachineExists Reason = "MachineExists"
	// ReasonMachineStopped means that the machine is off, paused, suspended or stopping.
	ReasonMachineStopped Reason = "MachineStopped"
	// ReasonMachineTerminated means that the provider returns the machine, marked destroyed.
	ReasonMachineTerminated Reason = "MachineTerminated"
	// ReasonMachineAbsent means that the provider has no machine of the Node's id, or of its remembered machine's.
	ReasonMachineAbsent Reason = "MachineAbsent"
	// ReasonMachinePresumedGone means that no machine has the Node's name or address, or that the Node has long been silent.
	ReasonMachinePresumedGone Reason = "MachinePresumedGone"
	// ReasonMachinePoweredOff means that the machine is off, and that the policy counts that as absent or fails its pods over.
	ReasonMachinePoweredOff Reason = "MachinePoweredOff"
	// ReasonSuperseded means that the machine now backs a newer Node.
	ReasonSuperseded Reason = "Superseded"
	// ReasonRetired means that a person has said that the machine is gone for good.
	ReasonRetired Reason = "Retired"
	// ReasonSourceUnknown means that a source could not tell.
	ReasonSourceUnknown Reason = "SourceUnknown"
	// ReasonAwaitingTimeout means that silentFor or absentFor has not passed yet.
	ReasonAwaitingTimeout Reason = "AwaitingTimeout"
	// ReasonNoSource means that none of the policy's sources owns the Node.
	ReasonNoSource Reason = "NoSource"
	// ReasonLeaseRenewing means that the kubelet renews its Lease, which overrules every source.
	ReasonLeaseRenewing Reason = "LeaseRenewing"
	// ReasonAgentReporting means that an agent on the host still advances the heartbeat of a Node condition, which counts as a renewed Lease does.
	ReasonAgentReporting Reason = "AgentReporting"
	// ReasonHostAnswers means that something answers at the Node's address and kubelet port.
	ReasonHostAnswers Reason = "HostAnswers"
	// ReasonVerdictRefuted means that the Node showed life after a source called it gone, so that verdict needs an approval.
	ReasonVerdictRefuted Reason = "VerdictRefuted"
	// ReasonStaleProviderID means that the Node's providerID names a machine that was replaced.
	ReasonStaleProviderID Reason = "StaleProviderID"
	// ReasonMachineReplaced means that another machine has taken the Node over, as its systemUUID has changed.
	ReasonMachineReplaced Reason = "MachineReplaced"
	// ReasonSurveyPending means that a source missed a Ready Node, whose Lease has yet to show whether it lives.
	ReasonSurveyPending Reason = "SurveyPending"
	// ReasonUnwitnessed means that a source found no live Node in the same round.
	ReasonUnwitnessed Reason = "Unwitnessed"
	// ReasonSourceBlind means that a source misses a Node that is alive.
	ReasonSourceBlind Reason = "SourceBlind"
	// ReasonMemoryLost means that the operator's stored memory is missing or unreadable, or cannot hold all that it should.
	ReasonMemoryLost Reason = "MemoryLost"
	// ReasonWriteFailed means that one of the operator's writes keeps failing, as when an admission policy denies it.
	ReasonWriteFailed Reason = "WriteFailed"
	// ReasonReadFailed means that one of the operator's reads keeps failing, such as the list of a Node's pods or volumes.
	ReasonReadFailed Reason = "ReadFailed"
	// ReasonUnreadable means that a stored policy or record holds a value that the operator cannot decode, and is set aside.
	ReasonUnreadable Reason = "Unreadable"
	// ReasonFinalizerPending means that the Node was deleted, and that another controller's finalizer still holds it.
	ReasonFinalizerPending Reason = "FinalizerPending"
	// ReasonNodeRemoved means that someone else deleted the Node, and that its kubelet has shown no life since.
	ReasonNodeRemoved Reason = "NodeRemoved"
	// ReasonMachineReturned means that the kubelet of a Node that the operator deleted renews its Lease.
	ReasonMachineReturned Reason = "MachineReturned"
	// ReasonDeletedByOther means that the kubelet of a Node that someone else deleted renews its Lease.
	ReasonDeletedByOther Reason = "DeletedByOther"
	// ReasonKubeletStarted means that a kubelet has started under a deleted Node's name, and has yet to register. It may be a new machine's.
	ReasonKubeletStarted Reason = "KubeletStarted"
	// ReasonRejoined means that a deleted Node's machine has registered again by itself.
	ReasonRejoined Reason = "Rejoined"
	// ReasonRestored means that the Node was created again from its record.
	ReasonRestored Reason = "Restored"
)

// Conditions of a policy.
const (
	// ConditionReady sums up whether the policy can do its work.
	ConditionReady = "Ready"
	// ConditionSourcesTrusted says whether the sources find the Nodes that are known to be alive.
	ConditionSourcesTrusted = "SourcesTrusted"
	// ConditionMemoryIntact says whether the operator's stored memory could be read, and holds all that it should.
	ConditionMemoryIntact = "MemoryIntact"
	// ConditionNotifying says whether the policy's messages reach their receiver.
	ConditionNotifying = "Notifying"
	// ConditionSourcesAnswering says whether the sources give an answer when they are asked.
	ConditionSourcesAnswering = "SourcesAnswering"
	// ConditionPaused is there while the policy has the paused annotation, and says since when.
	ConditionPaused = "Paused"
)

// Reasons of a policy's conditions, besides SourceBlind, SurveyPending, Unwitnessed, StaleProviderID, NoSource, SourceUnknown, MemoryLost and WriteFailed.
const (
	// ReasonReady means that nothing stands in the policy's way.
	ReasonReady Reason = "Ready"
	// ReasonSurveyClean means that the sources found every Ready Node that they own.
	ReasonSurveyClean Reason = "SurveyClean"
	// ReasonFailoverUnsupported means that the policy has stoppedMachines: Failover, and no source that reports power.
	ReasonFailoverUnsupported Reason = "FailoverUnsupported"
	// ReasonNodesWaiting means that held Nodes need a person.
	ReasonNodesWaiting Reason = "NodesWaiting"
	// ReasonMassFailure means that many of the policy's Nodes have failed together.
	ReasonMassFailure Reason = "MassFailure"
	// ReasonPaused means that the policy has the paused annotation, so it only reports.
	ReasonPaused Reason = "Paused"
	// ReasonSourcesAnswering means that no source has failed in its last survey or check.
	ReasonSourcesAnswering Reason = "SourcesAnswering"
	// ReasonNotifying means that no message has failed since the last that was delivered.
	ReasonNotifying Reason = "Notifying"
	// ReasonNotifyFailed means that the Secret of notify is unusable, or that its receiver has not taken the last message.
	ReasonNotifyFailed Reason = "NotifyFailed"
	// ReasonMemoryIntact means that nothing is wrong with the stored memory.
	ReasonMemoryIntact Reason = "MemoryIntact"
	// ReasonSurveyFailed means that a source could not look up some Ready Nodes.
	ReasonSurveyFailed Reason = "SurveyFailed"
	// ReasonSourceMisconfigured means that a source's Secret is missing or cannot be read.
	ReasonSourceMisconfigured Reason = "SourceMisconfigured"
	// ReasonInvalidSelector means that nodeSelector cannot be evaluated.
	ReasonInvalidSelector Reason = "InvalidSelector"
	// ReasonWatchFailing means that one of the operator's watches is failing, so it takes no step that cannot be undone.
	ReasonWatchFailing Reason = "WatchFailing"
	// ReasonMissingPermission means that the operator's role lacks a right that the policy needs.
	ReasonMissingPermission Reason = "MissingPermission"
	// ReasonPolicyConflict means that a policy of the same priority selects some of the same Nodes.
	ReasonPolicyConflict Reason = "PolicyConflict"
)
