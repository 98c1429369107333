{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
  {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-cleanup
  endpoints:
    - port: metrics
      scheme: https
      authorization:
        credentials: {name: node-cleanup-metrics-token, key: token}
      tlsConfig:
        {{- toYaml .Values.prometheus.tlsConfig | nindent 8 }}
---
{{- /* The operator fills in the token. One that the chart made up would change with every rendering. */}}
apiVersion: v1
kind: Secret
{{ include "node-cleanup.metadata" (list . "node-cleanup-metrics-token") }}
type: nodecleanup.dev/metrics-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "node-cleanup.metadata" (list . "node-cleanup-metrics-token") }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [node-cleanup-metrics-token]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "node-cleanup.metadata" (list . "node-cleanup-metrics-token") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: node-cleanup-metrics-token
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: {{ .Release.Namespace | quote }}
---
{{- $alerts := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- with .Values.prometheus.runbookURL }}
  {{- $page := . }}
  {{- range $group := $alerts.groups }}
    {{- range $group.rules }}
      {{- $anchor := splitList "#" .annotations.runbook_url | last }}
      {{- $_ := set .annotations "runbook_url" (printf "%s#%s" $page $anchor) }}
    {{- end }}
  {{- end }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
  {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- toYaml $alerts | nindent 2 }}
{{- end }}
{{- if .Values.grafana.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "node-cleanup.metadata" (list . "node-cleanup-dashboard") }}
    grafana_dashboard: "1"
data:
  node-cleanup.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
