{{- if not .Values.priorityClassName }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup") }}
value: 1000000000
description: node-cleanup must find room when many Nodes are gone.
{{- end }}
