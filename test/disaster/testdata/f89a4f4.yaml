# What release f89a4f4 had stored when it was killed in the middle of a drain, at 2026-12-29T03:54:51Z.
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-confirming
    pool: pool10
  name: pool10-confirming
  uid: b575c391-0583-4642-8cae-e429ef10acc7
spec:
  providerID: hcloud://18
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:48Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:48Z'
status:
  addresses:
  - address: 10.0.0.18
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-28T22:46:48Z'
    lastTransitionTime: '2026-12-28T22:46:48Z'
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  nodeInfo:
    bootID: 85aa1f34-cab9-4109-867b-003ea1c74467
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000012
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/cordoned: 'true'
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-draining
    pool: pool10
  name: pool10-draining
  uid: ef564da9-3407-4d59-a2e5-80536a0dc9bf
spec:
  providerID: hcloud://14
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:13Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:14Z'
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    timeAdded: '2026-12-29T03:54:48Z'
  unschedulable: true
status:
  addresses:
  - address: 10.0.0.14
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-28T23:30:13Z'
    lastTransitionTime: '2026-12-28T23:30:13Z'
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  nodeInfo:
    bootID: aff2b652-7533-475e-90da-67d550110172
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/opt-out: 'true'
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-held
    pool: pool10
  name: pool10-held
  uid: 6bd22173-34cf-43f5-b0c7-4ba093c214a9
spec:
  providerID: hcloud://13
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:13Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:14Z'
status:
  addresses:
  - address: 10.0.0.13
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-28T23:41:13Z'
    lastTransitionTime: '2026-12-28T23:41:13Z'
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  nodeInfo:
    bootID: 620fc505-0f5b-4247-a3bf-81e33d4b964b
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000d
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-refuted
    pool: pool10
  name: pool10-refuted
  uid: 8c16bde5-7fe0-486d-a3d9-70256ca5ae61
spec:
  providerID: hcloud://17
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:13Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:13Z'
status:
  addresses:
  - address: 10.0.0.17
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-28T22:57:13Z'
    lastTransitionTime: '2026-12-28T22:57:13Z'
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  nodeInfo:
    bootID: 065f4bf5-1de9-451e-ab69-c0c8367d5e67
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000011
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/restored-from: pool10-restored-ce7e4d31
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-restored
    pool: pool10
  name: pool10-restored
  uid: da967702-6df0-4055-af53-760cfc5a35d8
spec:
  providerID: hcloud://16
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:48Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:48Z'
status:
  addresses:
  - address: 10.0.0.16
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-29T03:54:48Z'
    lastTransitionTime: '2026-12-29T03:54:48Z'
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: Ready
  - lastHeartbeatTime: '2026-12-29T03:54:48Z'
    lastTransitionTime: '2026-12-29T03:54:48Z'
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: '2026-12-29T03:54:48Z'
    lastTransitionTime: '2026-12-29T03:54:48Z'
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: '2026-12-29T03:54:48Z'
    lastTransitionTime: '2026-12-29T03:54:48Z'
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 0a50d0ed-1801-4c40-a40b-35299c7043b2
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000010
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: 'true'
  labels:
    kubernetes.io/hostname: pool10-watching
    pool: pool10
  name: pool10-watching
  uid: 9fc3d5b1-a847-49cc-86e9-fe15fca3c747
spec:
  providerID: hcloud://12
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:13Z'
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: '2026-12-29T03:54:14Z'
  - effect: NoSchedule
    key: node.cloudprovider.kubernetes.io/shutdown
    value: node-cleanup
status:
  addresses:
  - address: 10.0.0.12
    type: InternalIP
  conditions:
  - lastHeartbeatTime: '2026-12-28T23:52:13Z'
    lastTransitionTime: '2026-12-28T23:52:13Z'
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  nodeInfo:
    bootID: 2bd67d77-6813-44c4-8f0a-30cdc2a77f3f
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-confirming-b575c391
spec:
  nodeName: pool10-confirming
  nodeUID: b575c391-0583-4642-8cae-e429ef10acc7
status:
  basis:
    bootID: 85aa1f34-cab9-4109-867b-003ea1c74467
    providerID: hcloud://18
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000012
  confirmations: 1
  confirmed: 1/3
  earliestDeletion: '2026-12-29T03:55:21.203063Z'
  evidence: Absent
  firstGoneAt: '2026-12-29T03:54:51.203063Z'
  lastGoneAt: '2026-12-29T03:54:51.203063Z'
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:48Z'
      labels:
        kubernetes.io/hostname: pool10-confirming
        pool: pool10
      name: pool10-confirming
      uid: b575c391-0583-4642-8cae-e429ef10acc7
    spec:
      providerID: hcloud://18
    status:
      addresses:
      - address: 10.0.0.18
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T22:46:48Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 85aa1f34-cab9-4109-867b-003ea1c74467
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000012
  message: 'hcloud: no machine has the id hcloud://18. Nothing is touched unless that is still so at 2026-12-29T03:55:21Z.'
  notReadySince: '2026-12-28T22:46:48.000000Z'
  phase: Confirming
  policy: pool10
  reason: MachineAbsent
  sources:
  - evidence: Absent
    goneKey: 529086d2fed4
    message: no machine has the id hcloud://18
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: pool10-witness
  verdict: Gone
  verdictSince: '2026-12-29T03:54:51.203063Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-deleted-1a7d511b
spec:
  nodeName: pool10-deleted
  nodeUID: 1a7d511b-69bb-422e-992a-8436acc884ad
status:
  basis:
    bootID: 20ecc985-3a3b-46d3-8bc0-e4f827409f94
    providerID: hcloud://15
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000f
  confirmations: 3
  confirmed: 3/3
  deletedAt: '2026-12-29T03:54:48.230141Z'
  drain:
    evictedAt: '2026-12-29T03:54:48.184195Z'
    startedAt: '2026-12-29T03:54:48.184195Z'
  evidence: Absent
  firstGoneAt: '2026-12-29T03:54:15.990248Z'
  lastGoneAt: '2026-12-29T03:54:48.152684Z'
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-deleted
        pool: pool10
      name: pool10-deleted
      uid: 1a7d511b-69bb-422e-992a-8436acc884ad
    spec:
      providerID: hcloud://15
    status:
      addresses:
      - address: 10.0.0.15
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T23:19:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 20ecc985-3a3b-46d3-8bc0-e4f827409f94
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000f
  message: 'hcloud: no machine has the id hcloud://15. The Node was deleted after 3 verdicts in a row, from 2026-12-29T03:54:15Z to 2026-12-29T03:54:48Z.'
  notReadySince: '2026-12-28T23:19:13.000000Z'
  phase: Deleted
  policy: pool10
  reason: MachineAbsent
  sources:
  - evidence: Absent
    goneKey: 185a0ed249b4
    message: no machine has the id hcloud://15
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: pool10-witness
  verdict: Gone
  verdictSince: '2026-12-29T03:54:15.990248Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-draining-ef564da9
spec:
  nodeName: pool10-draining
  nodeUID: ef564da9-3407-4d59-a2e5-80536a0dc9bf
status:
  basis:
    bootID: aff2b652-7533-475e-90da-67d550110172
    providerID: hcloud://14
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
  confirmations: 3
  confirmed: 3/3
  drain:
    startedAt: '2026-12-29T03:54:48.187625Z'
  evidence: Absent
  firstGoneAt: '2026-12-29T03:54:15.990248Z'
  lastGoneAt: '2026-12-29T03:54:48.152684Z'
  leftBehind:
  - PodDisruptionBudget pool10-draining-budget refuses to let default/pool10-draining-guarded go
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-draining
        pool: pool10
      name: pool10-draining
      uid: ef564da9-3407-4d59-a2e5-80536a0dc9bf
    spec:
      providerID: hcloud://14
    status:
      addresses:
      - address: 10.0.0.14
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T23:30:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: aff2b652-7533-475e-90da-67d550110172
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
  message: 'hcloud: no machine has the id hcloud://14. The Node is cordoned. Until 2026-12-29T04:54:48Z the evictions are tried again: PodDisruptionBudget pool10-draining-budget refuses to let default/pool10-draining-guarded
    go.'
  notReadySince: '2026-12-28T23:30:13.000000Z'
  phase: Draining
  policy: pool10
  reason: MachineAbsent
  sources:
  - evidence: Absent
    goneKey: 2e7e112d7c24
    message: no machine has the id hcloud://14
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: pool10-witness
  verdict: Gone
  verdictSince: '2026-12-29T03:54:15.990248Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-held-6bd22173
spec:
  nodeName: pool10-held
  nodeUID: 6bd22173-34cf-43f5-b0c7-4ba093c214a9
status:
  basis:
    bootID: 620fc505-0f5b-4247-a3bf-81e33d4b964b
    providerID: hcloud://13
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000d
  confirmations: 3
  confirmed: 3/3
  evidence: Absent
  firstGoneAt: '2026-12-29T03:54:15.990248Z'
  holdDetails:
  - approvable: false
    name: OptedOut
    why: 'the Node is opted out; to end that, run: kubectl annotate node pool10-held nodecleanup.dev/opt-out-'
  holds:
  - OptedOut
  lastGoneAt: '2026-12-29T03:54:48.152684Z'
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        nodecleanup.dev/opt-out: 'true'
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-held
        pool: pool10
      name: pool10-held
      uid: 6bd22173-34cf-43f5-b0c7-4ba093c214a9
    spec:
      providerID: hcloud://13
    status:
      addresses:
      - address: 10.0.0.13
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T23:41:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 620fc505-0f5b-4247-a3bf-81e33d4b964b
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000d
  message: 'hcloud: no machine has the id hcloud://13. OptedOut: the Node is opted out; to end that, run: kubectl annotate node pool10-held nodecleanup.dev/opt-out-'
  notReadySince: '2026-12-28T23:41:13.000000Z'
  phase: Held
  policy: pool10
  reason: OptedOut
  sources:
  - evidence: Absent
    goneKey: 1202a437c3a5
    message: no machine has the id hcloud://13
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: pool10-witness
  verdict: Gone
  verdictSince: '2026-12-29T03:54:15.990248Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-refuted-8c16bde5
spec:
  nodeName: pool10-refuted
  nodeUID: 8c16bde5-7fe0-486d-a3d9-70256ca5ae61
status:
  basis:
    bootID: 065f4bf5-1de9-451e-ab69-c0c8367d5e67
    providerID: hcloud://17
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000011
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-refuted
        pool: pool10
      name: pool10-refuted
      uid: 8c16bde5-7fe0-486d-a3d9-70256ca5ae61
    spec:
      providerID: hcloud://17
    status:
      addresses:
      - address: 10.0.0.17
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T22:57:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 065f4bf5-1de9-451e-ab69-c0c8367d5e67
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000011
  message: 'hcloud: no machine has the id hcloud://17, but the Node has shown life since that was first said. That verdict does not count until the machine is found running. If you know it to be gone, run:
    kubectl delete node pool10-refuted'
  notReadySince: '2026-12-28T22:57:13.000000Z'
  phase: Watching
  policy: pool10
  reason: VerdictRefuted
  sources:
  - message: no machine has the id hcloud://17, but the Node has shown life since that was first said
    reason: VerdictRefuted
    source: hcloud
    verdict: Unknown
  verdict: Unknown
  verdictSince: '2026-12-29T03:54:48.152684Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-restored-ce7e4d31
spec:
  nodeName: pool10-restored
  nodeUID: ce7e4d31-be54-4ea6-bc74-ebc3e893b676
status:
  basis:
    bootID: 0a50d0ed-1801-4c40-a40b-35299c7043b2
    providerID: hcloud://16
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000010
  confirmations: 3
  confirmed: 3/3
  deletedAt: '2026-12-29T03:54:48.220231Z'
  drain:
    evictedAt: '2026-12-29T03:54:48.187391Z'
    startedAt: '2026-12-29T03:54:48.187391Z'
  evidence: Absent
  firstGoneAt: '2026-12-29T03:54:15.990248Z'
  lastGoneAt: '2026-12-29T03:54:48.152684Z'
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-restored
        pool: pool10
      name: pool10-restored
      uid: ce7e4d31-be54-4ea6-bc74-ebc3e893b676
    spec:
      providerID: hcloud://16
    status:
      addresses:
      - address: 10.0.0.16
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T23:08:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 0a50d0ed-1801-4c40-a40b-35299c7043b2
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000010
  message: The Node was created again from this record. A running kubelet makes it Ready within seconds.
  notReadySince: '2026-12-28T23:08:13.000000Z'
  phase: Restored
  policy: pool10
  reason: Restored
  restoredAt: '2026-12-29T03:54:48.334337Z'
  sources:
  - evidence: Absent
    goneKey: e82e3eb2301d
    message: no machine has the id hcloud://16
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: pool10-witness
  verdict: Gone
  verdictSince: '2026-12-29T03:54:15.990248Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-restored-da967702
spec:
  nodeName: pool10-restored
  nodeUID: da967702-6df0-4055-af53-760cfc5a35d8
status:
  basis:
    bootID: 0a50d0ed-1801-4c40-a40b-35299c7043b2
    providerID: hcloud://16
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000010
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        nodecleanup.dev/restored-from: pool10-restored-ce7e4d31
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:48Z'
      labels:
        kubernetes.io/hostname: pool10-restored
        pool: pool10
      name: pool10-restored
      uid: da967702-6df0-4055-af53-760cfc5a35d8
    spec:
      providerID: hcloud://16
    status:
      addresses:
      - address: 10.0.0.16
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-29T03:54:48Z'
        reason: NodeStatusNeverUpdated
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 0a50d0ed-1801-4c40-a40b-35299c7043b2
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000010
  message: 'hcloud: machine hcloud://16 is "running". The Node is kept. Look at its kubelet and its network.'
  notReadySince: '2026-12-29T03:54:48.000000Z'
  phase: Watching
  policy: pool10
  reason: MachineRunning
  sources:
  - foundWith: 71eb998444a6
    message: machine hcloud://16 is "running"
    reason: MachineRunning
    source: hcloud
    verdict: Running
  verdict: Running
  verdictSince: '2026-12-29T03:54:51.203063Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: pool10-watching-9fc3d5b1
spec:
  nodeName: pool10-watching
  nodeUID: 9fc3d5b1-a847-49cc-86e9-fe15fca3c747
status:
  basis:
    bootID: 2bd67d77-6813-44c4-8f0a-30cdc2a77f3f
    providerID: hcloud://12
    sources: 9cf6e1e19b76
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: 'true'
      creationTimestamp: '2026-12-29T03:54:13Z'
      labels:
        kubernetes.io/hostname: pool10-watching
        pool: pool10
      name: pool10-watching
      uid: 9fc3d5b1-a847-49cc-86e9-fe15fca3c747
    spec:
      providerID: hcloud://12
    status:
      addresses:
      - address: 10.0.0.12
        type: InternalIP
      conditions:
      - lastTransitionTime: '2026-12-28T23:52:13Z'
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 2bd67d77-6813-44c4-8f0a-30cdc2a77f3f
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
  message: 'hcloud: machine hcloud://12 is "off". The Node is kept until the machine is started or destroyed.'
  notReadySince: '2026-12-28T23:52:13.000000Z'
  phase: Watching
  policy: pool10
  reason: MachineStopped
  sources:
  - foundWith: 71eb998444a6
    message: machine hcloud://12 is "off"
    reason: MachineStopped
    source: hcloud
    verdict: Stopped
  verdict: Stopped
  verdictSince: '2026-12-29T03:54:15.990248Z'
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: pool10
spec:
  confirmations: 3
  controlPlane: Keep
  drain:
    timeout: 1h
    volumes: Release
  graceWindow: 30s
  keepRecordsFor: 168h
  limits:
    deletionsPerHour: 50
    massFailurePercent: 100
    settleFor: 1h
  managedNodes: Keep
  mode: Automatic
  nodeSelector:
    matchLabels:
      pool: pool10
  notReadyFor: 1s
  priority: 0
  restore: Manual
  sources:
  - hcloud:
      secretRef:
        name: pool10
  stoppedMachines: Keep
  witnesses: Required
status:
  conditions:
  - lastTransitionTime: '2026-12-29T03:54:16Z'
    message: Nothing stands in the policy's way.
    observedGeneration: 1
    reason: Ready
    status: 'True'
    type: Ready
  - lastTransitionTime: '2026-12-29T03:54:16Z'
    message: No source has been shown to miss a live Node.
    observedGeneration: 1
    reason: SurveyClean
    status: 'True'
    type: SourcesTrusted
  covered: 7/7
  deleted: 2
  held: 1
  mode: Automatic
  nodes: 7
  notReady: 6
  observedGeneration: 1
---
apiVersion: v1
data:
  8c16bde5-7fe0-486d-a3d9-70256ca5ae61: fdc9ba938e58
  format: '1'
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-refuted
  namespace: node-cleanup-system
