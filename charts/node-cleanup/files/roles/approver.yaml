# Generated from config/rbac/approver.yaml by "make generate-chart". Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-approver
rules:
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanups
  verbs:
  - create
  - patch
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanuppolicies
  - nodecleanups
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - nodes
  - pods
  - persistentvolumes
  - persistentvolumeclaims
  - events
  verbs:
  - get
  - list
- apiGroups:
  - storage.k8s.io
  resources:
  - volumeattachments
  verbs:
  - get
  - list
- apiGroups:
  - policy
  resources:
  - poddisruptionbudgets
  verbs:
  - get
  - list
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
- apiGroups:
  - apps
  resources:
  - deployments
  - daemonsets
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resourceNames:
  - node-cleanup-refuted
  resources:
  - configmaps
  verbs:
  - get
- apiGroups:
  - admissionregistration.k8s.io
  resources:
  - validatingadmissionpolicybindings
  verbs:
  - list
