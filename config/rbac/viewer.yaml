# For people: what the commands status and explain read. It has no Secret and no write. Nobody is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-viewer
rules:
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies, nodecleanups]
    verbs: [get, list, watch]
  # What is down, and what waits for it.
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes, persistentvolumeclaims, events]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  # The Nodes' heartbeats, and whether the operator or a cloud controller runs.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [get, list]
  # The machines that the operator remembers, and its recent deletions.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-cleanup-refuted]
    verbs: [get]
  # Whether the shields are on.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    verbs: [list]
