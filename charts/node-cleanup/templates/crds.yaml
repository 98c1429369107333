{{- /*
Helm installs crds/ first, which lets a first install hold policies, but never upgrades it. So the release
adopts those same CRDs here. They come marked for the release node-cleanup in node-cleanup-system. Any other
release leaves them alone until they change, and Helm then asks for --take-ownership.
*/}}
{{- if .Values.crds.upgrade }}
{{- range $path, $_ := .Files.Glob "crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $adopt := $.Release.IsUpgrade }}
{{- with lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
  {{- $marks := .metadata.annotations | default dict }}
  {{- $owned := and (eq (get $marks "meta.helm.sh/release-name") $.Release.Name) (eq (get $marks "meta.helm.sh/release-namespace") $.Release.Namespace) }}
  {{- $adopt = or $owned (ne (toJson .spec.versions) (toJson $crd.spec.versions)) }}
{{- end }}
{{- if $adopt }}
{{- $_ := set $crd.metadata.annotations "meta.helm.sh/release-name" $.Release.Name }}
{{- $_ := set $crd.metadata.annotations "meta.helm.sh/release-namespace" $.Release.Namespace }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
