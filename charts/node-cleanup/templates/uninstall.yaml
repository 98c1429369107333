{{- /*
Stops the operator, undoes its cordons and taints, and hands kept Leases back to their Nodes. The right to stop it exists only while this runs.

kubectl knows nothing of hooks, and would run the Job at once. Two things keep that from stopping a fresh install.
- The hook is left out where lookup sees no cluster, as under "helm template".
- If it is rendered and applied all the same, the second ConfigMap exists, and makes the Job a dry run. That ConfigMap is marked as a hook
  so that Argo CD never creates it, and Helm only for a moment after a rollback.
*/ -}}
{{- $name := "node-cleanup-uninstall" }}
{{- define "node-cleanup.hook" }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: {{ quote . }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
{{- /* With --reuse-values from an earlier release there is no uninstallHook key. */}}
{{- $always := dig "always" false (.Values.uninstallHook | default dict) }}
{{- if or $always (lookup "v1" "Namespace" "" "kube-node-lease") }}
apiVersion: v1
kind: ConfigMap
{{ include "node-cleanup.metadata" (list . $name) }}
{{- include "node-cleanup.hook" 0 }}
data:
  DRY_RUN: "false"
---
apiVersion: v1
kind: ConfigMap
{{ include "node-cleanup.metadata" (list . "node-cleanup-uninstall-disarmed") }}
  annotations:
    helm.sh/hook: post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data:
  DRY_RUN: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "node-cleanup.metadata" (list . $name) }}
{{- include "node-cleanup.hook" 0 }}
rules:
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments/scale]
    resourceNames: [node-cleanup]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "node-cleanup.metadata" (list . $name) }}
{{- include "node-cleanup.hook" 1 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: node-cleanup
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: batch/v1
kind: Job
{{ include "node-cleanup.metadata" (list . $name) }}
{{- include "node-cleanup.hook" 2 }}
spec:
  backoffLimit: 2
  activeDeadlineSeconds: 280
  # A Job cannot be changed, so one that kubectl has applied must be gone before the next upgrade.
  ttlSecondsAfterFinished: 600
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: node-cleanup
      priorityClassName: {{ .Values.priorityClassName | default "node-cleanup" | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      hostNetwork: {{ .Values.hostNetwork.enabled }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      tolerations:
        {{- include "node-cleanup.tolerations" . | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: release
          image: {{ include "node-cleanup.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [release, --all, --stop-operator, --dry-run=$(DRY_RUN), {{ printf "--namespace=%s" .Release.Namespace | quote }}]
          envFrom:
            - configMapRef: {name: {{ $name }}}
            - configMapRef: {name: node-cleanup-uninstall-disarmed, optional: true}
          {{- if .Values.apiServer.host }}
          env:
            - {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.apiServer.host | quote }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.apiServer.port | quote }}}
          {{- end }}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
{{- end }}
