apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup
rules:
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies]
    verbs: [list, watch]
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanups]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies/status, nodecleanups/status]
    verbs: [update]
  # The right to create Nodes is separate: see restore.yaml.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # Reading Nodes' Leases. For writing them, see kept_leases.yaml.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, persistentvolumes]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  # Seeing whether Longhorn still has its own object for a deleted Node.
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [get]
  # A cloud controller's events tell who deletes a restored Node.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup
subjects:
  - kind: ServiceAccount
    name: node-cleanup
