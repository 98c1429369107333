# The objects of config/rbac/restore.yaml, for "kubectl apply -f" on an install in node-cleanup-system.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-restore
  labels:
    app.kubernetes.io/name: node-cleanup
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-cleanup-restore
  labels:
    app.kubernetes.io/name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-restore
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: node-cleanup-system
