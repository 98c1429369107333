{{- /* With --reuse-values from an earlier release there is no shield key. */ -}}
{{- $shield := .Values.shield | default dict }}
{{- range $file, $enabled := dict "shield" $shield.optedOut "shield-cloud-controllers" $shield.cloudControllers }}
{{- if $enabled }}
{{- $name := printf "node-cleanup-%s" $file }}
{{- $spec := $.Files.Get (printf "files/%s.yaml" $file) | fromYaml }}
{{- range $spec.variables }}
{{- if eq .name "extraUsers" }}
{{- $_ := set . "expression" ($shield.extraUsers | default list | toJson) }}
{{- end }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "node-cleanup.clusterMetadata" (list $ $name) }}
spec:
  {{- toYaml $spec | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "node-cleanup.clusterMetadata" (list $ $name) }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
{{- end }}
