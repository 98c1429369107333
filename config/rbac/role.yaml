apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-cleanup
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  # The machines of Nodes, and the verdicts that Nodes have refuted. RBAC cannot limit create to a name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-cleanup-refuted]
    verbs: [get, list, watch, update]
  # Leader election.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [node-cleanup]
    verbs: [get, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup
subjects:
  - kind: ServiceAccount
    name: node-cleanup
