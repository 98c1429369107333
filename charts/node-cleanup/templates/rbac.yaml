{{- /* A test holds these rules to config/rbac, which explains them. */ -}}
apiVersion: v1
kind: ServiceAccount
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup") }}
rules:
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies]
    verbs: [list, watch]
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanups]
    verbs: [list, watch, create, update, delete]
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies/status, nodecleanups/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods, persistentvolumes]
    verbs: [list]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  - apiGroups: [longhorn.io]
    resources: [nodes]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
---
{{ include "node-cleanup.clusterRoleBinding" (list . "node-cleanup") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-cleanup-refuted]
    verbs: [get, list, watch, update]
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
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: {{ .Release.Namespace | quote }}
{{- if .Values.restore.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-restore") }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [create]
---
{{ include "node-cleanup.clusterRoleBinding" (list . "node-cleanup-restore") }}
{{- end }}
{{- if include "node-cleanup.keepsLeases" . }}
{{- /* Nothing moves a chart's Role to another namespace, so the chart does without the admission policy of config/rbac. */}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-kept-leases") }}
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [watch, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-kept-leases") }}
  namespace: kube-node-lease
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup-kept-leases
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
{{- /* With --reuse-values from an earlier release there is no localClaims key. */}}
{{- if dig "enabled" false (.Values.localClaims | default dict) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-local-claims") }}
rules:
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [get]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, delete]
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, patch]
---
{{ include "node-cleanup.clusterRoleBinding" (list . "node-cleanup-local-claims") }}
{{- end }}
