# Objects as v1alpha1 stores them, with every field set. Each later release must open them whole.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata: {name: stored-clouds}
spec:
  nodeSelector:
    matchLabels: {pool: stored}
    matchExpressions: [{key: example.com/tier, operator: NotIn, values: [db]}]
  sources:
    - aws: {secretRef: {name: aws}, regions: [eu-central-1], vpcIDs: [vpc-0a1b2c3d]}
      matchBy: [Name, Address]
    - azure: {secretRef: {name: azure}, subscription: e3b1f6d8-92a4-4c17-8f3e-6b0d5a7c9e03, resourceGroups: [nodes]}
      matchBy: [SystemUUID]
    - gce: {secretRef: {name: gce}, project: shop, zones: [europe-west1-b], network: default}
    - hcloud: {secretRef: {name: hcloud}, network: cluster}
    - hrobot: {secretRef: {name: hcloud}}
    - oci: {secretRef: {name: oci}, regions: [us-ashburn-1], compartments: [ocid1.compartment.oc1..nodes]}
    - openstack: {secretRef: {name: openstack}, cloud: main, regions: [RegionOne], projectID: 3d5c0e1b}
    - proxmox: {secretRef: {name: proxmox}, regions: [cluster-1]}
  mode: Manual
  priority: -3
  notReadyFor: 90s
  confirmations: 4
  graceWindow: 1h30m
  witnesses: Optional
  stoppedMachines: Delete
  controlPlane: Delete
  managedNodes: Delete
  drain: {timeout: 2m, volumes: Leave}
  limits: {deletionsPerHour: 0, massFailurePercent: 0, settleFor: 2h}
  etcdMemberRemoval: {secretRef: {name: talos-admin}}
  restore: Automatic
  keepRecordsFor: 720h
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata: {name: stored-own}
spec:
  nodeSelector: {}
  sources:
    - talos: {secretRef: {name: talos}, absentFor: 25m}
    - webhook: {secretRef: {name: inventory}, providerIDPrefixes: ["vsphere://"], scope: dc1}
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata: {name: stored-lease}
spec:
  nodeSelector: {}
  sources:
    - lease: {silentFor: 2h}
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanup
metadata: {name: stored-5f1c09aa}
spec:
  nodeName: stored
  nodeUID: 5f1c09aa-b2e4-4710-87c3-000000000007
  approvedHolds: [AwaitingApproval, ControlPlane, ManagedElsewhere, Unwitnessed, SourceBlind, Storage, DisruptionBudget, MassFailure, RateLimited, EtcdMember]
status:
  phase: Restored
  reason: Restored
  message: The Node was created again from this record.
  policy: stored-clouds
  holds: [OptedOut]
  holdDetails: [{name: OptedOut, why: the Node is opted out., approvable: false}]
  verdict: Gone
  evidence: Absent
  verdictSince: "2090-01-01T00:05:00.000001Z"
  sources:
    - source: hcloud
      verdict: Gone
      evidence: Absent
      reason: MachineAbsent
      message: no machine has the id hcloud://7
      witness: w-2
      doubts: [{reason: SurveyPending, message: hcloud does not find w-3}]
      missingSince: "2090-01-01T00:05:00.000001Z"
      goneKey: "2b3704989697"
      foundWith: 0a1b2c3d4e5f
  confirmations: 3
  confirmed: 3/3
  notReadySince: "2090-01-01T00:00:00.000000Z"
  firstGoneAt: "2090-01-01T00:05:00.000001Z"
  lastGoneAt: "2090-01-01T00:10:00.000002Z"
  earliestDeletion: "2090-01-01T00:10:00.000001Z"
  basis: {bootID: b1, systemUUID: u1, providerID: "hcloud://7", sources: 5f4e3d2c1b0a}
  leaseRenewTime: "2089-12-31T23:59:10.000003Z"
  massFailure: {endedAt: "2090-01-01T00:07:00.000000Z"}
  drain:
    startedAt: "2090-01-01T00:10:01.000000Z"
    evictedAt: "2090-01-01T00:10:02.000000Z"
    volumesReleasedAt: "2090-01-01T00:10:03.000000Z"
    etcdMember: 8e9e05c52164694d
  deletedAt: "2090-01-01T00:10:20.000000Z"
  deletedByOther: true
  restoredAt: "2090-01-01T00:20:00.000000Z"
  leftBehind: [local PersistentVolume data-0]
  manifest:
    apiVersion: v1
    kind: Node
    metadata: {name: stored, labels: {pool: stored}}
    spec: {providerID: "hcloud://7"}
