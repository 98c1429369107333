{{- range $name, $spec := .Values.policies }}
{{- if $spec }}
{{- if and (eq ($spec.restore | default "") "Automatic") (not $.Values.restore.enabled) }}
{{- fail (printf "policies.%s has restore: Automatic, which needs the right to create Nodes; set restore.enabled=true" $name) }}
{{- end }}
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
{{ include "node-cleanup.clusterMetadata" (list $ $name) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
