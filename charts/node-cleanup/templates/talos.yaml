{{- if .Values.talos.enabled }}
apiVersion: talos.dev/v1alpha1
kind: ServiceAccount
{{ include "node-cleanup.metadata" (list . "node-cleanup-talos") }}
spec:
  roles: [os:reader]
{{- end }}
