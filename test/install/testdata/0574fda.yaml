# The namespace and the rights of release 0574fda, with its restore component.
apiVersion: v1
kind: Namespace
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
    pod-security.kubernetes.io/enforce: restricted
  name: node-cleanup-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup
  namespace: node-cleanup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup
  namespace: node-cleanup-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - configmaps
  verbs:
  - create
- apiGroups:
  - ""
  resourceNames:
  - node-cleanup-refuted
  resources:
  - configmaps
  verbs:
  - get
  - update
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
- apiGroups:
  - coordination.k8s.io
  resourceNames:
  - node-cleanup
  resources:
  - leases
  verbs:
  - get
  - update
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup
rules:
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanuppolicies
  verbs:
  - list
  - watch
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanups
  verbs:
  - list
  - watch
  - create
  - update
  - delete
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanuppolicies/status
  - nodecleanups/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - get
  - list
  - watch
  - patch
  - delete
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - pods
  - persistentvolumes
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - pods/eviction
  verbs:
  - create
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - list
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - events.k8s.io
  resources:
  - events
  verbs:
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-metrics-auth
rules:
- apiGroups:
  - authentication.k8s.io
  resources:
  - tokenreviews
  verbs:
  - create
- apiGroups:
  - authorization.k8s.io
  resources:
  - subjectaccessreviews
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-metrics-reader
rules:
- nonResourceURLs:
  - /metrics
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-restore
rules:
- apiGroups:
  - ""
  resources:
  - nodes
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup
  namespace: node-cleanup-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup
subjects:
- kind: ServiceAccount
  name: node-cleanup
  namespace: node-cleanup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup
subjects:
- kind: ServiceAccount
  name: node-cleanup
  namespace: node-cleanup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-metrics-auth
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-metrics-auth
subjects:
- kind: ServiceAccount
  name: node-cleanup
  namespace: node-cleanup-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/name: node-cleanup
  name: node-cleanup-restore
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-restore
subjects:
- kind: ServiceAccount
  name: node-cleanup
  namespace: node-cleanup-system
