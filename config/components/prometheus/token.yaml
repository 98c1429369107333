# The token with which Prometheus scrapes. The operator fills it in, and accepts it for /metrics. The API server does not know it.
apiVersion: v1
kind: Secret
metadata:
  name: node-cleanup-metrics-token
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
type: nodecleanup.dev/metrics-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: node-cleanup-metrics-token
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [node-cleanup-metrics-token]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: node-cleanup-metrics-token
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup-metrics-token
subjects:
  # kustomize fills in the namespace.
  - kind: ServiceAccount
    name: node-cleanup
