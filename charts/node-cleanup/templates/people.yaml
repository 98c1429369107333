{{- /* The roles for viewers and approvers, and the admission policy that holds them to their own names. config/rbac explains them. */ -}}
{{- range $path, $_ := .Files.Glob "files/roles/*.yaml" }}
{{- $role := $.Files.Get $path | fromYaml }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "node-cleanup.clusterMetadata" (list $ $role.metadata.name) }}
  {{- with $role.metadata.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
rules:
  {{- toYaml $role.rules | nindent 2 }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-own-name") }}
spec:
  {{- .Files.Get "files/own-name.yaml" | fromYaml | toYaml | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "node-cleanup.clusterMetadata" (list . "node-cleanup-own-name") }}
spec:
  policyName: node-cleanup-own-name
  validationActions: [Deny]
