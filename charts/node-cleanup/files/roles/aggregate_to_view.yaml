# Generated from config/rbac/aggregate_to_view.yaml by "make generate-chart". Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  name: node-cleanup-aggregate-to-view
rules:
- apiGroups:
  - nodecleanup.dev
  resources:
  - nodecleanuppolicies
  - nodecleanups
  verbs:
  - get
  - list
  - watch
