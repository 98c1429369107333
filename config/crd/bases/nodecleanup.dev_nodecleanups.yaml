---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: nodecleanups.nodecleanup.dev
spec:
  group: nodecleanup.dev
  names:
    kind: NodeCleanup
    listKind: NodeCleanupList
    plural: nodecleanups
    shortNames:
    - nc
    singular: nodecleanup
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.nodeName
      name: Node
      type: string
    - jsonPath: .status.policy
      name: Policy
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.confirmed
      name: Confirmed
      type: string
    - jsonPath: .status.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: 'NodeCleanup is the record of one NotReady or deleted Node: what
          its sources said, and what was done about it.'
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec names the Node, and carries approvals.
            properties:
              approvals:
                description: approvals are the latest that the approve command has
                  made. They stay when approvedHolds is emptied, and lift nothing.
                items:
                  description: Approval says who lifted which holds, when and why.
                  properties:
                    at:
                      description: at is when.
                      format: date-time
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    by:
                      description: by is the user, as the API server named them to
                        the command.
                      maxLength: 256
                      type: string
                    holds:
                      description: holds are those that were lifted.
                      items:
                        description: Hold is a reason to keep a Node that would otherwise
                          be deleted or failed over now.
                        type: string
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: reason is the user's own.
                      maxLength: 256
                      type: string
                  required:
                  - at
                  - by
                  - holds
                  type: object
                maxItems: 8
                type: array
                x-kubernetes-list-type: atomic
              approvedHolds:
                description: approvedHolds lifts the holds that it names. The operator
                  empties it whenever the count is reset. While status.interrupted
                  is set, it waits for the new count.
                items:
                  description: Hold is a reason to keep a Node that would otherwise
                    be deleted or failed over now.
                  enum:
                  - AwaitingApproval
                  - ControlPlane
                  - ManagedElsewhere
                  - Unwitnessed
                  - SourceBlind
                  - Storage
                  - DisruptionBudget
                  - MassFailure
                  - RateLimited
                  - EtcdMember
                  - MemoryLost
                  - SilenceExpected
                  - VerdictRefuted
                  - StaleProviderID
                  - HostAnswers
                  type: string
                maxItems: 16
                type: array
                x-kubernetes-list-type: set
              nodeName:
                description: nodeName is the Node's name.
                maxLength: 253
                type: string
                x-kubernetes-validations:
                - message: cannot change; only approvals and the retirement can be
                    edited
                  rule: self == oldSelf
              nodeUID:
                description: nodeUID tells the Node from others that had its name.
                type: string
                x-kubernetes-validations:
                - message: cannot change; only approvals and the retirement can be
                    edited
                  rule: self == oldSelf
              retirement:
                description: retirement is a person's word that the machine is gone
                  for good. The retire command sets it.
                properties:
                  at:
                    description: at is when.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  bootID:
                    description: bootID is the Node's boot id.
                    maxLength: 256
                    type: string
                  by:
                    description: by is the user, as the API server named them to the
                      command.
                    maxLength: 256
                    type: string
                  lastTransitionTime:
                    description: lastTransitionTime is that of the Node's Ready condition.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  reason:
                    description: reason is the user's own.
                    maxLength: 256
                    type: string
                required:
                - at
                - by
                - lastTransitionTime
                type: object
            required:
            - nodeName
            - nodeUID
            type: object
          status:
            description: status is the state machine's state.
            properties:
              basis:
                description: basis is what the count rests on. A change to it resets
                  the count.
                properties:
                  bootID:
                    description: bootID is the Node's boot id.
                    type: string
                  providerID:
                    description: providerID is the id by which the machine is looked
                      up.
                    type: string
                  sources:
                    description: sources is a digest of the policy's sources.
                    type: string
                  systemUUID:
                    description: systemUUID is the Node's system UUID.
                    type: string
                type: object
              confirmations:
                description: confirmations is the count of Gone verdicts in a row.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              confirmed:
                description: confirmed shows that count beside the one that is needed,
                  as in 2/3.
                type: string
              deletedAt:
                description: deletedAt is when the Node was deleted.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              deletedByOther:
                description: deletedByOther is true if someone other than the operator
                  deleted the Node.
                type: boolean
              drain:
                description: drain is the progress of the drain.
                properties:
                  attachments:
                    description: attachments is how many VolumeAttachments the Node
                      had when the evictions ended.
                    format: int32
                    maximum: 2147483647
                    minimum: -2147483648
                    type: integer
                  etcdMember:
                    description: etcdMember is the id, in hexadecimal, of the one
                      etcd member that this drain may remove.
                    type: string
                  evictedAt:
                    description: evictedAt is when every eviction had been accepted,
                      or drain.timeout ended.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  leftOut:
                    description: leftOut has the marks that the drain goes on without,
                      since the API server refused them for drain.timeout.
                    items:
                      description: RefusedMark is a mark that could not be set.
                      properties:
                        mark:
                          description: mark is Cordon, OutOfServiceTaint or ShutdownTaint.
                          type: string
                        message:
                          description: message has the API server's own words.
                          type: string
                      required:
                      - mark
                      - message
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  resumeAt:
                    description: resumeAt is the namespace and name of the first pod
                      that the last round of evictions did not reach.
                    type: string
                  startedAt:
                    description: startedAt is when the drain began.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  volumesReleasedAt:
                    description: volumesReleasedAt is when the operator decided to
                      set the out-of-service taint.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - startedAt
                type: object
              earliestDeletion:
                description: |-
                  earliestDeletion is the soonest that the Node is drained and deleted without an approval, if the sources go on saying the same.
                  It takes the time-outs, the count and the holds into account, and is unset while waiting is not enough.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              earliestFailover:
                description: 'earliestFailover takes the place of earliestDeletion
                  for a machine that is off under stoppedMachines: Failover.'
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              evidence:
                description: 'evidence grades a Gone verdict: Terminated, Absent or
                  Presumed.'
                type: string
              expectedHolds:
                description: expectedHolds are the holds that will apply once the
                  count is complete, as far as they can be foreseen.
                items:
                  description: Hold is a reason to keep a Node that would otherwise
                    be deleted or failed over now.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              failedOverAt:
                description: failedOverAt is when the Node was first failed over in
                  this outage.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              failover:
                description: failover is set in the phase FailedOver.
                properties:
                  returnedAt:
                    description: returnedAt is when the machine is taken to have been
                      started again, while old pods or attachments were left.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  startedAt:
                    description: startedAt is when the Node was first to get the out-of-service
                      taint.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - startedAt
                type: object
              firstGoneAt:
                description: firstGoneAt is when the first verdict of the count was
                  asked for.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              goneSince:
                description: goneSince is when the first trusted Gone was asked for.
                  Unlike firstGoneAt, it outlasts a source's failure to answer.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              hadStorage:
                description: hadStorage is true if the Node has had volumes, or pods
                  that must not run twice, since it fell silent.
                type: boolean
              holdDetails:
                description: holdDetails explains each of the holds.
                items:
                  description: HoldDetail explains one hold of one Node.
                  properties:
                    approvable:
                      description: approvable is false also for those cases of a hold
                        that no approval lifts, such as the last control plane.
                      type: boolean
                    name:
                      description: name is the hold.
                      type: string
                    why:
                      description: why says why it applies, and the way out where
                        that is no approval.
                      type: string
                  required:
                  - approvable
                  - name
                  - why
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              holds:
                description: holds lists all that keeps a Node whose count is complete.
                items:
                  description: Hold is a reason to keep a Node that would otherwise
                    be deleted or failed over now.
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              interrupted:
                description: interrupted is set from when a source's failure to answer
                  has reset the count, until the count is complete again.
                properties:
                  holds:
                    description: holds are those that kept the Node. They can be approved
                      meanwhile.
                    items:
                      description: HoldDetail explains one hold of one Node.
                      properties:
                        approvable:
                          description: approvable is false also for those cases of
                            a hold that no approval lifts, such as the last control
                            plane.
                          type: boolean
                        name:
                          description: name is the hold.
                          type: string
                        why:
                          description: why says why it applies, and the way out where
                            that is no approval.
                          type: string
                      required:
                      - approvable
                      - name
                      - why
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  reason:
                    description: reason is that of the verdicts that were counted.
                      Approvals apply only to a new count of the same verdicts.
                    type: string
                  waitingSince:
                    description: waitingSince is since when those holds have needed
                      a person.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - reason
                type: object
              lastGoneAt:
                description: lastGoneAt is when the latest verdict of the count was
                  asked for.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              leaseRenewTime:
                description: leaseRenewTime is the Lease's renewTime, as read after
                  a Gone verdict.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              leftBehind:
                description: leftBehind names the local volumes, attachments, pods
                  and budgets that the drain could not deal with.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              leftovers:
                description: leftovers is what stays broken after the Node has gone.
                  Each entry is dropped once it is put right. It holds at most 64.
                items:
                  description: Leftover is one thing that stays broken after its Node
                    has gone.
                  properties:
                    deletion:
                      description: deletion is Started, Done or Refused, for a claim
                        that deleteLocalClaims has dealt with.
                      type: string
                    fix:
                      description: fix is the command that puts it right, and what
                        that destroys.
                      type: string
                    keptBecause:
                      description: keptBecause is the condition that keeps deleteLocalClaims
                        from deleting the claim.
                      type: string
                    kind:
                      description: |-
                        kind is PersistentVolumeClaim for a local claim, PersistentVolume for the volume of a claim that the operator has deleted,
                        VolumeAttachment, LonghornNode, CephOSD or EtcdMember.
                      type: string
                    name:
                      description: name is the object's name, or an OSD's id.
                      type: string
                    namespace:
                      description: namespace is the object's, if it has one.
                      type: string
                    pod:
                      description: pod is the pod that needs it.
                      properties:
                        group:
                          description: group is the name of that StatefulSet or cluster.
                          type: string
                        manager:
                          description: manager is StatefulSet, CloudNativePG or Strimzi,
                            or is unset for any other.
                          type: string
                        name:
                          description: name is the pod's.
                          type: string
                        namespace:
                          description: namespace is the pod's.
                          type: string
                      required:
                      - name
                      - namespace
                      type: object
                    stranded:
                      description: stranded is true while that pod is Pending.
                      type: boolean
                    uid:
                      description: uid tells the object from a later one of its name.
                        It is unset for what the operator does not read itself.
                      type: string
                    volume:
                      description: volume is the PersistentVolume that this is about.
                      properties:
                        claim:
                          description: claim is the namespace and name of the claim
                            that it was bound to.
                          type: string
                        name:
                          description: name is the volume's name.
                          type: string
                        singleHost:
                          description: singleHost is true if its node affinity can
                            fit no other host.
                          type: boolean
                        storageClass:
                          description: storageClass is the volume's.
                          type: string
                        uid:
                          description: uid tells the volume from a later one of its
                            name.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              leftoversOmitted:
                description: leftoversOmitted counts those that had no room. They
                  are not followed.
                format: int32
                maximum: 2147483647
                minimum: -2147483648
                type: integer
              manifest:
                description: manifest is the Node without the operator's cordon and
                  taints. A restore starts from it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              massFailure:
                description: massFailure is set if the Node failed as part of a mass
                  failure.
                properties:
                  endedAt:
                    description: endedAt is when recovery, removal or replacement
                      ended the mass failure. It is unset while that lasts.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                type: object
              message:
                description: message says why, and what to do about it.
                type: string
              notReadySince:
                description: notReadySince is when the Node became NotReady, by the
                  operator's clock if it saw that happen.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              phase:
                description: phase is Watching, Confirming, Held, Draining, FailedOver,
                  Deleted or Restored.
                type: string
              policy:
                description: policy is the policy that governs the Node.
                type: string
              reason:
                description: reason says in one word why the Node is in this phase.
                type: string
              restoredAt:
                description: restoredAt is when the Node was created again.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              returnedAt:
                description: 'returnedAt is when the delete turned out wrong: the
                  kubelet renewed its Lease, or the same installation registered again.'
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              sources:
                description: sources holds each source's last verdict.
                items:
                  description: SourceVerdict is what one source last said.
                  properties:
                    bootedAgain:
                      description: bootedAgain is true if the machine has booted under
                        another Node since, so that nothing of this Node runs on it.
                      type: boolean
                    controlPlane:
                      description: controlPlane is true if the source has known the
                        machine as a control plane, whatever the Node's labels say.
                      type: boolean
                    doubts:
                      description: doubts say why this Gone cannot be trusted yet.
                      items:
                        description: Doubt is one reason not to trust a source's Gone.
                        properties:
                          message:
                            description: message explains it.
                            type: string
                          reason:
                            description: reason is SourceBlind, Unwitnessed, SurveyPending,
                              MemoryLost, HostAnswers, VerdictRefuted or StaleProviderID.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    evidence:
                      description: evidence grades a Gone verdict.
                      type: string
                    foundWith:
                      description: foundWith identifies the settings and Secret version
                        with which the source has found this machine.
                      type: string
                    goneKey:
                      description: goneKey is a digest of the id that the source called
                        Gone. If the Node shows life again, that id stops counting
                        against it.
                      type: string
                    machine:
                      description: machine is the providerID of the machine that the
                        source found for the Node while that was Ready.
                      type: string
                    message:
                      description: message is what the source saw.
                      type: string
                    missingSince:
                      description: missingSince is when the source began to miss the
                        machine, for a source that waits before it says Gone.
                      format: date-time
                      pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                      type: string
                    onlyOff:
                      description: onlyOff is true if goneKey is about a machine that
                        was only powered off, which a new boot does not refute.
                      type: boolean
                    reason:
                      description: reason refines the verdict.
                      type: string
                    source:
                      description: |-
                        source is the source's kind, numbered if the policy has several of that kind.
                        It is cluster for what the other Nodes show, and retire for a person's word.
                      type: string
                    verdict:
                      description: verdict is Running, Stopped, Gone, Unknown or NotMine.
                      type: string
                    witness:
                      description: witness is a live Node that the source found in
                        the same round.
                      type: string
                  required:
                  - source
                  - verdict
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              strandedSince:
                description: strandedSince is since when a pod has been Pending for
                  one of the leftovers, and has needed a person. The record stays
                  meanwhile.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              undo:
                description: |-
                  undo is set while the operator waits for a deleted Node's machine to come back, and keeps its Lease for that.
                  It is ByPolicy if the policy's restore then applies, or OnCommand if a person may have meant the delete.
                type: string
              verdict:
                description: |-
                  verdict is what the sources last said together: Running, Stopped, Gone, Unknown or NotMine.
                  Gone is any answer that counts towards a delete or a failover. The evidence and the reason say what was seen.
                type: string
              verdictSince:
                description: verdictSince is when the sources began to give this verdict.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              voidRetirement:
                description: voidRetirement is the time of a retirement that no longer
                  counts, since the machine has shown life after it.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              waitingSince:
                description: waitingSince is since when the Node's holds have needed
                  a person. It is unset if time will lift them, and under an opt-out
                  or a DryRun.
                format: date-time
                pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                type: string
              writeFailure:
                description: writeFailure is set while one of the operator's writes
                  for this Node keeps failing.
                properties:
                  message:
                    description: message has the API server's own words.
                    type: string
                  since:
                    description: since is when the write began to fail.
                    format: date-time
                    pattern: ^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}[.][0-9]{6}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                  write:
                    description: |-
                      write is Marks (the cordon and taints), Eviction, Delete, Lease, Restore, Claims, Record,
                      Memory (the remembered machines and refuted verdicts), or Read for a read that the next step needs.
                    type: string
                required:
                - message
                - since
                - write
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.nodeName
    - jsonPath: .status.phase
    - jsonPath: .status.reason
    - jsonPath: .status.policy
    served: true
    storage: true
    subresources:
      status: {}
