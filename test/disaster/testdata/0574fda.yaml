# What release 0574fda had stored when it was killed, at 2026-12-31T05:59:14Z, with a record in every phase.
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-confirming
    pool: workers
  name: workers-confirming
  uid: a8192e73-f652-4b5c-817d-b7d6b7d8e889
spec:
  providerID: hcloud://10
  taints:
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:58:12Z"
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:58:13Z"
status:
  addresses:
  - address: 10.0.0.10
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:58:12Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:58:12Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:58:12Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:58:12Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 7042a8bf-afb7-4179-bf67-35c2e1f908da
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000a
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/cordoned: "true"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-draining
    pool: workers
  name: workers-draining
  uid: 6897b598-dcc8-4c34-b4ae-00c53630573f
spec:
  providerID: hcloud://7
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:59Z"
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    timeAdded: "2026-12-31T05:58:02Z"
  unschedulable: true
status:
  addresses:
  - address: 10.0.0.7
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: cb9ef69d-7f25-4ecf-b690-3626cdfc9fb2
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000007
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-failed-over
    pool: workers
  name: workers-failed-over
  uid: b4bc78a1-817e-47f9-bba8-0ecd5523e5b5
spec:
  providerID: hcloud://6
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoSchedule
    key: node.cloudprovider.kubernetes.io/shutdown
    value: node-cleanup
  - effect: NoExecute
    key: node.kubernetes.io/out-of-service
    value: node-cleanup
status:
  addresses:
  - address: 10.0.0.6
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: fcdb6ad2-4ea1-4de5-93d5-0d9de881ee3b
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000006
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    karpenter.sh/nodepool: default
    kubernetes.io/hostname: workers-held
    node-role.kubernetes.io/control-plane: ""
    pool: workers
  name: workers-held
  uid: 548ca651-a999-4076-8282-e7c4ea5557f7
spec:
  providerID: hcloud://9
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:59Z"
status:
  addresses:
  - address: 10.0.0.9
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 85917ff6-ab92-4973-a431-d350735522a6
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000009
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-refuted
    pool: workers
  name: workers-refuted
  uid: a7f13df4-f885-4638-b7b3-090d23ed882c
spec:
  providerID: hcloud://11
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:53Z"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:53Z"
status:
  addresses:
  - address: 10.0.0.11
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:48Z"
    lastTransitionTime: "2026-12-31T05:56:52Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:46Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:46Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:46Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 675a5d78-213c-4bdb-9294-a92be5a2fe16
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000b
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-remembered
    pool: workers
  name: workers-remembered
  uid: ca64cfce-2fc4-4bcb-a1d1-a0e435d49c67
spec:
  providerID: talos://hcloud/10.0.0.12
  taints:
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
status:
  addresses:
  - address: 10.0.0.12
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 8abc14d2-b6dd-4b7b-8d0a-edafc1ede2f9
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/restored-from: workers-restored-318e15c3
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-restored
    pool: workers
    team: green
  name: workers-restored
  uid: be031974-e265-4083-a4fa-55f134889292
spec:
  providerID: hcloud://14
status:
  addresses:
  - address: 10.0.0.14
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:58:09Z"
    lastTransitionTime: "2026-12-31T05:58:09Z"
    message: simulated
    reason: KubeletReady
    status: "True"
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:58:08Z"
    lastTransitionTime: "2026-12-31T05:58:09Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:58:08Z"
    lastTransitionTime: "2026-12-31T05:58:09Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:58:08Z"
    lastTransitionTime: "2026-12-31T05:58:09Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: d759c346-2029-42ad-afc5-0967b4e275a5
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    nodecleanup.dev/cordoned: "true"
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-returning
    pool: workers
  name: workers-returning
  uid: 8b4b7d7c-c062-4200-9bff-14703b8aad64
spec:
  providerID: hcloud://8
  taints:
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:58Z"
  - effect: NoSchedule
    key: node.kubernetes.io/unschedulable
    timeAdded: "2026-12-31T05:58:02Z"
  unschedulable: true
status:
  addresses:
  - address: 10.0.0.8
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:29Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 644f92c4-064d-4f4f-80b0-fed220e06374
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000008
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-stopped
    pool: workers
  name: workers-stopped
  uid: 6c360bbf-206a-45ef-a5be-33d9b3765298
spec:
  providerID: hcloud://5
  taints:
  - effect: NoExecute
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:57Z"
  - effect: NoSchedule
    key: node.kubernetes.io/unreachable
    timeAdded: "2026-12-31T05:56:57Z"
  - effect: NoSchedule
    key: node.cloudprovider.kubernetes.io/shutdown
    value: node-cleanup
status:
  addresses:
  - address: 10.0.0.5
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet stopped posting node status.
    reason: NodeStatusUnknown
    status: Unknown
    type: Ready
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: MemoryPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: DiskPressure
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:57Z"
    message: Kubelet never posted node status.
    reason: NodeStatusNeverUpdated
    status: Unknown
    type: PIDPressure
  nodeInfo:
    bootID: 65341aae-baee-4edf-84b8-1cf5b74858ef
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000005
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-witness
    pool: workers
  name: workers-witness
  uid: 9abbba89-5628-4f49-898d-fc92d147c765
spec:
  providerID: hcloud://3
status:
  addresses:
  - address: 10.0.0.3
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:28Z"
    message: simulated
    reason: KubeletReady
    status: "True"
    type: Ready
  nodeInfo:
    bootID: 94882c15-b4e2-43d2-be9e-6f15af6bb7aa
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000003
---
apiVersion: v1
kind: Node
metadata:
  annotations:
    volumes.kubernetes.io/controller-managed-attach-detach: "true"
  labels:
    kubernetes.io/hostname: workers-witness-by-address
    pool: workers
  name: workers-witness-by-address
  uid: ee6554ec-892b-41c4-83f8-a241d6998504
spec:
  providerID: talos://hcloud/10.0.0.4
status:
  addresses:
  - address: 10.0.0.4
    type: InternalIP
  conditions:
  - lastHeartbeatTime: "2026-12-31T05:56:28Z"
    lastTransitionTime: "2026-12-31T05:56:28Z"
    message: simulated
    reason: KubeletReady
    status: "True"
    type: Ready
  nodeInfo:
    bootID: 84b56ce9-e2e5-48aa-a197-4d920effdda5
    osImage: Debian GNU/Linux 13 (trixie)
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000004
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-confirming
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-confirming
    uid: a8192e73-f652-4b5c-817d-b7d6b7d8e889
spec:
  holderIdentity: workers-confirming
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:58:06.530811Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-draining
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-draining
    uid: 6897b598-dcc8-4c34-b4ae-00c53630573f
spec:
  holderIdentity: workers-draining
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:53.157597Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-failed-over
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-failed-over
    uid: b4bc78a1-817e-47f9-bba8-0ecd5523e5b5
spec:
  holderIdentity: workers-failed-over
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:52.939954Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-held
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-held
    uid: 548ca651-a999-4076-8282-e7c4ea5557f7
spec:
  holderIdentity: workers-held
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:53.254782Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-refuted
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-refuted
    uid: a7f13df4-f885-4638-b7b3-090d23ed882c
spec:
  holderIdentity: workers-refuted
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:48.421836Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-remembered
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-remembered
    uid: ca64cfce-2fc4-4bcb-a1d1-a0e435d49c67
spec:
  holderIdentity: workers-remembered
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:52.642307Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-restored
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-restored
    uid: be031974-e265-4083-a4fa-55f134889292
spec:
  holderIdentity: workers-restored
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:59:15.053472Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-returning
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-returning
    uid: 8b4b7d7c-c062-4200-9bff-14703b8aad64
spec:
  holderIdentity: workers-returning
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:53.160771Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-stopped
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-stopped
    uid: 6c360bbf-206a-45ef-a5be-33d9b3765298
spec:
  holderIdentity: workers-stopped
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:56:52.758581Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-witness
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-witness
    uid: 9abbba89-5628-4f49-898d-fc92d147c765
spec:
  holderIdentity: workers-witness
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:59:14.514547Z"
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: workers-witness-by-address
  namespace: kube-node-lease
  ownerReferences:
  - apiVersion: v1
    kind: Node
    name: workers-witness-by-address
    uid: ee6554ec-892b-41c4-83f8-a241d6998504
spec:
  holderIdentity: workers-witness-by-address
  leaseDurationSeconds: 3
  renewTime: "2026-12-31T05:59:14.607817Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-confirming-a8192e73
spec:
  nodeName: workers-confirming
  nodeUID: a8192e73-f652-4b5c-817d-b7d6b7d8e889
status:
  basis:
    bootID: 7042a8bf-afb7-4179-bf67-35c2e1f908da
    providerID: hcloud://10
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000a
  confirmations: 2
  confirmed: 2/3
  earliestDeletion: "2026-12-31T05:59:17.550026Z"
  evidence: Absent
  firstGoneAt: "2026-12-31T05:58:17.492396Z"
  lastGoneAt: "2026-12-31T05:58:47.550026Z"
  leaseRenewTime: "2026-12-31T05:58:06.530811Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-confirming
        pool: workers
      name: workers-confirming
      uid: a8192e73-f652-4b5c-817d-b7d6b7d8e889
    spec:
      providerID: hcloud://10
    status:
      addresses:
      - address: 10.0.0.10
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:58:12Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 7042a8bf-afb7-4179-bf67-35c2e1f908da
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000a
  message: 'hcloud: no machine has the id hcloud://10. Nothing is touched unless that
    is still so at 2026-12-31T05:59:17Z.'
  notReadySince: "2026-12-31T05:58:12.000000Z"
  phase: Confirming
  policy: workers
  reason: MachineAbsent
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: a211163b7e6d
    machine: hcloud://10
    message: no machine has the id hcloud://10
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:58:17.492396Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-deleted-c2276780
spec:
  nodeName: workers-deleted
  nodeUID: c2276780-ba5a-4f68-91e0-f5a1fd4be323
status:
  basis:
    bootID: c14b44d6-7cc4-4fcf-8908-aad7205a8be7
    providerID: hcloud://13
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000d
  confirmations: 3
  confirmed: 3/3
  deletedAt: "2026-12-31T05:58:24.974426Z"
  drain:
    attachments: 1
    evictedAt: "2026-12-31T05:58:03.122728Z"
    startedAt: "2026-12-31T05:58:00.341162Z"
    volumesReleasedAt: "2026-12-31T05:58:06.222355Z"
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:58:12.818688Z"
  leaseRenewTime: "2026-12-31T05:56:52.842696Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        example.com/rack: r7
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-deleted
        pool: workers
        team: blue
      name: workers-deleted
      uid: c2276780-ba5a-4f68-91e0-f5a1fd4be323
    spec:
      podCIDR: 10.244.7.0/24
      podCIDRs:
      - 10.244.7.0/24
      providerID: hcloud://13
      taints:
      - effect: NoSchedule
        key: example.com/gpu
    status:
      addresses:
      - address: 10.0.0.13
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: c14b44d6-7cc4-4fcf-8908-aad7205a8be7
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000d
  message: 'hcloud: no machine has the id hcloud://13. The Node was deleted after
    3 verdicts in a row, from 2026-12-31T05:56:59Z to 2026-12-31T05:58:12Z.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Deleted
  policy: workers
  reason: MachineAbsent
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: 1202a437c3a5
    machine: hcloud://13
    message: no machine has the id hcloud://13
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
    witness: workers-witness
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-draining-6897b598
spec:
  nodeName: workers-draining
  nodeUID: 6897b598-dcc8-4c34-b4ae-00c53630573f
status:
  basis:
    bootID: cb9ef69d-7f25-4ecf-b690-3626cdfc9fb2
    providerID: hcloud://7
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000007
  confirmations: 3
  confirmed: 3/3
  drain:
    startedAt: "2026-12-31T05:58:00.330404Z"
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:58:53.550798Z"
  leaseRenewTime: "2026-12-31T05:56:53.157597Z"
  leftBehind:
  - PodDisruptionBudget workers-draining-budget refuses to let default/workers-draining-guarded
    go
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:28Z"
      labels:
        kubernetes.io/hostname: workers-draining
        pool: workers
      name: workers-draining
      uid: 6897b598-dcc8-4c34-b4ae-00c53630573f
    spec:
      providerID: hcloud://7
    status:
      addresses:
      - address: 10.0.0.7
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: cb9ef69d-7f25-4ecf-b690-3626cdfc9fb2
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000007
  message: 'hcloud: no machine has the id hcloud://7. The Node is cordoned. Until
    2026-12-31T06:58:00Z the evictions are tried again: PodDisruptionBudget workers-draining-budget
    refuses to let default/workers-draining-guarded go.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Draining
  policy: workers
  reason: MachineAbsent
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: 2b3704989697
    machine: hcloud://7
    message: no machine has the id hcloud://7
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-failed-over-b4bc78a1
spec:
  nodeName: workers-failed-over
  nodeUID: b4bc78a1-817e-47f9-bba8-0ecd5523e5b5
status:
  basis:
    bootID: fcdb6ad2-4ea1-4de5-93d5-0d9de881ee3b
    providerID: hcloud://6
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000006
  confirmations: 3
  confirmed: 3/3
  evidence: Absent
  failover:
    startedAt: "2026-12-31T05:58:00.321346Z"
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:59:00.065794Z"
  leaseRenewTime: "2026-12-31T05:56:52.939954Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:28Z"
      labels:
        kubernetes.io/hostname: workers-failed-over
        pool: workers
      name: workers-failed-over
      uid: b4bc78a1-817e-47f9-bba8-0ecd5523e5b5
    spec:
      providerID: hcloud://6
    status:
      addresses:
      - address: 10.0.0.6
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: fcdb6ad2-4ea1-4de5-93d5-0d9de881ee3b
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000006
  message: 'hcloud: machine hcloud://6 is "off", so its pods may be failed over. The
    Node stays, and is tainted out of service until the machine is started, so that
    its pods and volumes move.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: FailedOver
  policy: workers
  reason: MachinePoweredOff
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: f24c133f541a
    machine: hcloud://6
    message: machine hcloud://6 is "off", so its pods may be failed over
    reason: MachinePoweredOff
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-held-548ca651
spec:
  approvedHolds:
  - ManagedElsewhere
  nodeName: workers-held
  nodeUID: 548ca651-a999-4076-8282-e7c4ea5557f7
status:
  basis:
    bootID: 85917ff6-ab92-4973-a431-d350735522a6
    providerID: hcloud://9
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000009
  confirmations: 3
  confirmed: 3/3
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  holdDetails:
  - approvable: false
    name: ControlPlane
    why: no other control-plane Node is Ready; this lifts when one is.
  holds:
  - ControlPlane
  lastGoneAt: "2026-12-31T05:59:00.065794Z"
  leaseRenewTime: "2026-12-31T05:56:53.254782Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        karpenter.sh/nodepool: default
        kubernetes.io/hostname: workers-held
        node-role.kubernetes.io/control-plane: ""
        pool: workers
      name: workers-held
      uid: 548ca651-a999-4076-8282-e7c4ea5557f7
    spec:
      providerID: hcloud://9
    status:
      addresses:
      - address: 10.0.0.9
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 85917ff6-ab92-4973-a431-d350735522a6
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000009
  message: |-
    Held by ControlPlane. hcloud: no machine has the id hcloud://9.
    ControlPlane: no other control-plane Node is Ready; this lifts when one is.
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Held
  policy: workers
  reason: ControlPlane
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: ec28d367027c
    machine: hcloud://9
    message: no machine has the id hcloud://9
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
  waitingSince: "2026-12-31T05:58:00.019556Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-refuted-a7f13df4
spec:
  nodeName: workers-refuted
  nodeUID: a7f13df4-f885-4638-b7b3-090d23ed882c
status:
  basis:
    bootID: 675a5d78-213c-4bdb-9294-a92be5a2fe16
    providerID: hcloud://11
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000b
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-refuted
        pool: workers
      name: workers-refuted
      uid: a7f13df4-f885-4638-b7b3-090d23ed882c
    spec:
      providerID: hcloud://11
    status:
      addresses:
      - address: 10.0.0.11
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:52Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 675a5d78-213c-4bdb-9294-a92be5a2fe16
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000b
  message: 'hcloud: no machine has the id hcloud://11, but the Node has shown life
    since that was first said. That verdict does not count until the machine is found
    running. If you know it to be gone, run: kubectl delete node workers-refuted'
  notReadySince: "2026-12-31T05:56:52.000000Z"
  phase: Watching
  policy: workers
  reason: VerdictRefuted
  sources:
  - message: no machine has the id hcloud://11, but the Node has shown life since
      that was first said
    reason: VerdictRefuted
    source: hcloud
    verdict: Unknown
  verdict: Unknown
  verdictSince: "2026-12-31T05:56:53.359101Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-remembered-ca64cfce
spec:
  nodeName: workers-remembered
  nodeUID: ca64cfce-2fc4-4bcb-a1d1-a0e435d49c67
status:
  basis:
    bootID: 8abc14d2-b6dd-4b7b-8d0a-edafc1ede2f9
    providerID: talos://hcloud/10.0.0.12
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-remembered
        pool: workers
      name: workers-remembered
      uid: ca64cfce-2fc4-4bcb-a1d1-a0e435d49c67
    spec:
      providerID: talos://hcloud/10.0.0.12
    status:
      addresses:
      - address: 10.0.0.12
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 8abc14d2-b6dd-4b7b-8d0a-edafc1ede2f9
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000c
  message: 'hcloud: machine hcloud://12 is "running". The Node is kept. Look at its
    kubelet and its network.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Watching
  policy: workers
  reason: MachineRunning
  sources:
  - foundWith: 7e578a0e02dd
    machine: hcloud://12
    message: machine hcloud://12 is "running"
    reason: MachineRunning
    source: hcloud
    verdict: Running
  verdict: Running
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-removed-795dbdf2
spec:
  nodeName: workers-removed
  nodeUID: 795dbdf2-c302-40ce-aea1-59aa4a56ac28
status:
  basis:
    bootID: 3f27606a-c303-4422-84ab-13ef7ba52a6a
    providerID: hcloud://15
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000f
  confirmations: 1
  confirmed: 1/3
  deletedAt: "2026-12-31T05:57:00.190420Z"
  deletedByOther: true
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:56:59.378272Z"
  leaseRenewTime: "2026-12-31T05:56:53.158532Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:30Z"
      labels:
        kubernetes.io/hostname: workers-removed
        pool: workers
      name: workers-removed
      uid: 795dbdf2-c302-40ce-aea1-59aa4a56ac28
    spec:
      providerID: hcloud://15
    status:
      addresses:
      - address: 10.0.0.15
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 3f27606a-c303-4422-84ab-13ef7ba52a6a
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000f
  message: Someone else deleted the Node while it was NotReady.
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Deleted
  policy: workers
  reason: NodeRemoved
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: 185a0ed249b4
    machine: hcloud://15
    message: no machine has the id hcloud://15
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-restored-318e15c3
spec:
  nodeName: workers-restored
  nodeUID: 318e15c3-fd7c-4ec7-8ff7-0f8c2974167e
status:
  basis:
    bootID: d759c346-2029-42ad-afc5-0967b4e275a5
    providerID: hcloud://14
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
  confirmations: 3
  confirmed: 3/3
  deletedAt: "2026-12-31T05:58:06.106687Z"
  drain:
    attachments: 0
    evictedAt: "2026-12-31T05:58:00.335239Z"
    startedAt: "2026-12-31T05:58:00.335239Z"
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:57:59.480440Z"
  leaseRenewTime: "2026-12-31T05:56:53.035006Z"
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-restored
        pool: workers
        team: green
      name: workers-restored
      uid: 318e15c3-fd7c-4ec7-8ff7-0f8c2974167e
    spec:
      providerID: hcloud://14
    status:
      addresses:
      - address: 10.0.0.14
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: d759c346-2029-42ad-afc5-0967b4e275a5
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-00000000000e
  message: The Node was created again from this record. A running kubelet makes it
    Ready within seconds.
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Restored
  policy: workers
  reason: Restored
  restoredAt: "2026-12-31T05:58:08.714592Z"
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: 2e7e112d7c24
    machine: hcloud://14
    message: no machine has the id hcloud://14
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-returning-8b4b7d7c
spec:
  nodeName: workers-returning
  nodeUID: 8b4b7d7c-c062-4200-9bff-14703b8aad64
status:
  basis:
    bootID: 644f92c4-064d-4f4f-80b0-fed220e06374
    providerID: hcloud://8
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000008
  confirmations: 3
  confirmed: 3/3
  drain:
    startedAt: "2026-12-31T05:58:00.321713Z"
  evidence: Absent
  firstGoneAt: "2026-12-31T05:56:59.378272Z"
  lastGoneAt: "2026-12-31T05:58:53.550798Z"
  leaseRenewTime: "2026-12-31T05:56:53.160771Z"
  leftBehind:
  - PodDisruptionBudget workers-returning-budget refuses to let default/workers-returning-guarded
    go
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:29Z"
      labels:
        kubernetes.io/hostname: workers-returning
        pool: workers
      name: workers-returning
      uid: 8b4b7d7c-c062-4200-9bff-14703b8aad64
    spec:
      providerID: hcloud://8
    status:
      addresses:
      - address: 10.0.0.8
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 644f92c4-064d-4f4f-80b0-fed220e06374
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000008
  message: 'hcloud: no machine has the id hcloud://8. The Node is cordoned. Until
    2026-12-31T06:58:00Z the evictions are tried again: PodDisruptionBudget workers-returning-budget
    refuses to let default/workers-returning-guarded go.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Draining
  policy: workers
  reason: MachineAbsent
  sources:
  - evidence: Absent
    foundWith: 7e578a0e02dd
    goneKey: 40cbfbe46da1
    machine: hcloud://8
    message: no machine has the id hcloud://8
    reason: MachineAbsent
    source: hcloud
    verdict: Gone
  verdict: Gone
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata:
  name: workers-stopped-6c360bbf
spec:
  nodeName: workers-stopped
  nodeUID: 6c360bbf-206a-45ef-a5be-33d9b3765298
status:
  basis:
    bootID: 65341aae-baee-4edf-84b8-1cf5b74858ef
    providerID: hcloud://5
    sources: 93ae913441d7
    systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000005
  confirmations: 0
  confirmed: 0/3
  manifest:
    apiVersion: v1
    kind: Node
    metadata:
      annotations:
        volumes.kubernetes.io/controller-managed-attach-detach: "true"
      creationTimestamp: "2026-12-31T05:56:28Z"
      labels:
        kubernetes.io/hostname: workers-stopped
        pool: workers
      name: workers-stopped
      uid: 6c360bbf-206a-45ef-a5be-33d9b3765298
    spec:
      providerID: hcloud://5
    status:
      addresses:
      - address: 10.0.0.5
        type: InternalIP
      conditions:
      - lastTransitionTime: "2026-12-31T05:56:57Z"
        reason: NodeStatusUnknown
        status: Unknown
        type: Ready
      nodeInfo:
        bootID: 65341aae-baee-4edf-84b8-1cf5b74858ef
        osImage: Debian GNU/Linux 13 (trixie)
        systemUUID: 5f1c09aa-b2e4-4710-87c3-000000000005
  message: 'hcloud: machine hcloud://5 is "stopping". The Node is kept until the machine
    is started or destroyed.'
  notReadySince: "2026-12-31T05:56:57.000000Z"
  phase: Watching
  policy: workers
  reason: MachineStopped
  sources:
  - foundWith: 7e578a0e02dd
    machine: hcloud://5
    message: machine hcloud://5 is "stopping"
    reason: MachineStopped
    source: hcloud
    verdict: Stopped
  verdict: Stopped
  verdictSince: "2026-12-31T05:56:59.378272Z"
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  annotations:
    nodecleanup.dev/paused: "true"
  name: edge
spec:
  confirmations: 3
  controlPlane: Keep
  drain:
    timeout: 1m
    volumes: Release
  graceWindow: 5m
  keepRecordsFor: 168h
  limits:
    deletionsPerHour: 50
    massFailurePercent: 30
    settleFor: 1h
  managedNodes: Keep
  mode: Manual
  nodeSelector:
    matchLabels:
      pool: edge
  notReadyFor: 5m
  priority: 0
  restore: Manual
  sources:
  - lease:
      silentFor: 1h
  stoppedMachines: Keep
  witnesses: Required
status:
  conditions:
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: Nothing stands in the policy's way.
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: No source has been shown to miss a live Node.
    observedGeneration: 1
    reason: SurveyClean
    status: "True"
    type: SourcesTrusted
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: Nothing is wrong with the stored memory.
    observedGeneration: 1
    reason: MemoryIntact
    status: "True"
    type: MemoryIntact
  covered: 0/0
  deleted: 0
  failedOver: 0
  held: 0
  identified: 0
  mode: DryRun
  nodes: 0
  notReady: 0
  observedGeneration: 1
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: hypervisors
spec:
  confirmations: 3
  controlPlane: Keep
  drain:
    timeout: 1m
    volumes: Release
  fastTrack:
    graceWindow: 20s
    notReadyFor: 5s
  graceWindow: 5m
  keepRecordsFor: 168h
  limits:
    deletionsPerHour: 50
    massFailurePercent: 30
    settleFor: 1h
  managedNodes: Keep
  mode: DryRun
  nodeSelector:
    matchLabels:
      pool: hypervisors
  notReadyFor: 5m
  notify:
    secretRef:
      name: chat
  priority: 0
  restore: Manual
  sources:
  - vsphere:
      secretRef:
        name: vsphere
      seesEveryVM: true
  - libvirt:
      secretRef:
        name: libvirt
    matchBy:
    - SystemUUID
  stoppedMachines: Keep
  witnesses: Required
status:
  conditions:
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: 'vsphere: the namespace node-cleanup-system has no Secret "vsphere";
      the Secret "vsphere" needs the key vsphere.conf with a vCenter in it, or the
      keys <server>.username and <server>.password; libvirt: the namespace node-cleanup-system
      has no Secret "libvirt"; the Secret "libvirt" needs the key hosts or uri or
      uris. Notifications fail: the namespace node-cleanup-system has no Secret "chat".'
    observedGeneration: 1
    reason: SourceMisconfigured
    status: "False"
    type: Ready
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: 'vsphere: the namespace node-cleanup-system has no Secret "vsphere";
      the Secret "vsphere" needs the key vsphere.conf with a vCenter in it, or the
      keys <server>.username and <server>.password; libvirt: the namespace node-cleanup-system
      has no Secret "libvirt"; the Secret "libvirt" needs the key hosts or uri or
      uris.'
    observedGeneration: 1
    reason: SourceMisconfigured
    status: Unknown
    type: SourcesTrusted
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: Nothing is wrong with the stored memory.
    observedGeneration: 1
    reason: MemoryIntact
    status: "True"
    type: MemoryIntact
  - lastTransitionTime: "2026-12-31T05:56:38Z"
    message: 'Notifications fail: the namespace node-cleanup-system has no Secret
      "chat".'
    observedGeneration: 1
    reason: NotifyFailed
    status: "False"
    type: Notifying
  covered: 0/0
  deleted: 0
  failedOver: 0
  held: 0
  identified: 0
  mode: DryRun
  nodes: 0
  notReady: 0
  observedGeneration: 1
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: workers
spec:
  confirmations: 3
  controlPlane: Keep
  drain:
    timeout: 1h
    volumes: Release
  graceWindow: 1m
  keepRecordsFor: 168h
  limits:
    deletionsPerHour: 50
    massFailurePercent: 100
    settleFor: 1h
  managedNodes: Keep
  mode: Automatic
  nodeSelector:
    matchLabels:
      pool: workers
  notReadyFor: 1s
  priority: 0
  restore: Manual
  sources:
  - hcloud:
      secretRef:
        name: workers
  stoppedMachines: Failover
  witnesses: Required
status:
  conditions:
  - lastTransitionTime: "2026-12-31T05:58:13Z"
    message: 'Held Nodes have waited for a person since 2026-12-31T05:58:00Z: workers-held.
      To see why, and what an approval would lift, run: kubectl node-cleanup approve
      --all --policy workers --dry-run'
    observedGeneration: 1
    reason: Ready
    status: "True"
    type: Ready
  - lastTransitionTime: "2026-12-31T05:58:13Z"
    message: No source has been shown to miss a live Node.
    observedGeneration: 1
    reason: SurveyClean
    status: "True"
    type: SourcesTrusted
  - lastTransitionTime: "2026-12-31T05:56:39Z"
    message: Nothing is wrong with the stored memory.
    observedGeneration: 1
    reason: MemoryIntact
    status: "True"
    type: MemoryIntact
  covered: 11/11
  deleted: 2
  failedOver: 1
  held: 1
  identified: 10
  mode: Automatic
  nodes: 11
  notReady: 8
  observedGeneration: 1
  waiting: 1 since 2026-12-31T05:58:00Z
---
apiVersion: v1
binaryData:
  machines.json.gz: H4sIAAAAAAAA/6TWsY4jNwwG4D6PodrEURIpkfMiKYIUIiXijNzZwK4XKRb77oGTIOt065l+gOGH/wfF9xTXl5/jlrZ8SpfrXK9pe09M4qNxhqGqQNgbSJECqzutwcw9etp+e09/nC8zbem7/7i+zXRKr9e3F19pS4YoS0vlqpxO6efw7+fL+u/T7ds3TafkL2vc1kxb5t6lNkE8pb+H6SpNG2v/Z6q0JSXqU0gXBaVTsuv1lraEEmOQR2axdEpxfbvMX8+372lLfXGXgQvLvI/25/l2Wa+vabv/da7L7Tx+pI/fT6mJdmMVmO4C5JXAaCxAdK6tIvcaR7H9SezgxU6j06ryiZ25hffW5tS+F+u1oVlAwTaAeAUMtgW1TrXaGxeVo1h+Eost0HSxMz4k62jYinnPPnZixcj67A6OrQAVRFCLgEwdq8kYs9FRrDyJZTTEtThX1wdsELPQJB6+E6vDzIYocCsCFKQgKhPCtcxM3Xvjo9j6bI17bs0sRrHxgKWiuXKVXmkndvTIdQZBiDBQqwLWrQIqzlLXFCl+FJvzV7X/ukgXm9eobe0NcUjWsnqFaFyAjB0k9wnWZ7M+ZYnoYRc+mWLFYHYyDV8PKTp5jRg0bO/mNTLvMvLduIB6KNwrDLh8Mpe62A5Xtj2J7UUEXTM78ic2F5/YHElQ9mIX1qydYJXGQCgVBsUA5siVRLRoORwtfUHbRD+j5TDMPkqlh2jLmqrcBkrBnVovpbcuCDZ4AEUT0LwQgkeOSbZqqYe1z66jHOSDmGTGw+4trTPm4EaT92pHIw9fUMIJyNxg5Jlh4KLKk9Tb4Xsplye1Mwdp4YES9eFgYhSueUbOe7NdqzHTchAtBpSdQGoIjEJ5NlW5v+MHtV8p8v+eVcpFzFvO9ngwVSzD2tJodRf24+OXvwIAAP//QL7nOSILAAA=
data:
  a7f13df4-f885-4638-b7b3-090d23ed882c: 00344072b81f
  format: "1"
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-refuted
  namespace: node-cleanup-system
