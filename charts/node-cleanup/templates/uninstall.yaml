{{- /* Stops the operator, undoes its cordons and taints, and hands kept Leases back to their Nodes. The right to stop it exists only while this runs. */ -}}
{{- $name := "node-cleanup-uninstall" }}
{{- define "node-cleanup.hook" }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-weight: {{ quote . }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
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
          args: [release, --all, --stop-operator, {{ printf "--namespace=%s" .Release.Namespace | quote }}]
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
