{{/* Names are fixed, as in config/: a cluster has one node-cleanup. */}}
{{- define "node-cleanup.labels" -}}
app.kubernetes.io/name: node-cleanup
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Each of these takes (list $ NAME). */}}
{{- define "node-cleanup.clusterMetadata" -}}
metadata:
  name: {{ last . | quote }}
  labels:
    {{- include "node-cleanup.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "node-cleanup.metadata" -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- include "node-cleanup.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "node-cleanup.clusterRoleBinding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "node-cleanup.clusterMetadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ last . }}
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}

{{/* "true", or empty. With --reuse-values from an earlier release there is no keptLeases key. */}}
{{- define "node-cleanup.keepsLeases" -}}
{{- if dig "enabled" true (.Values.keptLeases | default dict) }}true{{ end }}
{{- end }}

{{- define "node-cleanup.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- define "node-cleanup.tolerations" -}}
- {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
- {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoSchedule}
- {key: CriticalAddonsOnly, operator: Exists, effect: NoSchedule}
- {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
- {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
- {key: node.cilium.io/agent-not-ready, operator: Exists, effect: NoSchedule}
- {key: node.cilium.io/agent-not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
- {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
- {key: node.cloudprovider.kubernetes.io/shutdown, operator: Equal, value: node-cleanup, effect: NoSchedule}
- {key: node.kubernetes.io/out-of-service, operator: Equal, value: node-cleanup, effect: NoExecute, tolerationSeconds: 300}
{{- if .Values.hostNetwork.enabled }}
- {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
{{- end }}
{{- with .Values.extraTolerations }}
{{- toYaml . | nindent 0 }}
{{- end }}
{{- end }}
