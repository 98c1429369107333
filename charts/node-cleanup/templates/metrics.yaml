apiVersion: v1
kind: Service
{{ include "node-cleanup.metadata" (list . "node-cleanup-metrics") }}
spec:
  selector:
    app.kubernetes.io/name: node-cleanup
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-metrics-auth") }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "node-cleanup.clusterRoleBinding" (list . "node-cleanup-metrics-auth") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-metrics-reader") }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
