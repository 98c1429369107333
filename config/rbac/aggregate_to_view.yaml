# Adds our two kinds to Kubernetes's own roles view, edit and admin, for reading.
# The rest of viewer.yaml is not added: view gives no Nodes, Leases or PersistentVolumes, and an install must not change that.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-aggregate-to-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies, nodecleanups]
    verbs: [get, list, watch]
