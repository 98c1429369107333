# Lets the operator put back the Node of a machine that has returned. components/no-restore takes that away.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-restore
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-cleanup-restore
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-restore
subjects:
  - kind: ServiceAccount
    name: node-cleanup
