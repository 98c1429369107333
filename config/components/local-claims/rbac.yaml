apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-local-claims
  labels:
    app.kubernetes.io/name: node-cleanup
rules:
  # Only a claim that its StatefulSet makes again is deleted.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, delete]
  # A volume is set to Retain before its claim goes, and is never deleted.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-cleanup-local-claims
  labels:
    app.kubernetes.io/name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-local-claims
subjects:
  # kustomize fills in the namespace. One that was written here would not follow an overlay's.
  - kind: ServiceAccount
    name: node-cleanup
