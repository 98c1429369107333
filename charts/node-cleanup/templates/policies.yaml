{{- $withheld := "" }}
{{- if not .Values.restore.enabled }}
{{- $withheld = "the right to create Nodes; set restore.enabled=true" }}
{{- else if not (include "node-cleanup.keepsLeases" .) }}
{{- $withheld = "the rights to keep Leases; set keptLeases.enabled=true" }}
{{- end }}
{{- range $name, $spec := .Values.policies }}
{{- if $spec }}
{{- if $withheld }}
{{- if eq ($spec.restore | default "") "Automatic" }}
{{- fail (printf "policies.%s has restore: Automatic, which needs %s" $name $withheld) }}
{{- end }}
{{- /* The API server's default is Automatic, under which the policy would never be Ready. */}}
{{- $spec = set (deepCopy $spec) "restore" "Manual" }}
{{- end }}
---
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
{{ include "node-cleanup.clusterMetadata" (list $ $name) }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
