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
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        {{- toYaml .Values.prometheus.tlsConfig | nindent 8 }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
  {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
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
