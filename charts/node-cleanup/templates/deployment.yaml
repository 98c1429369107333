{{- /* A test holds this to config/manager and config/components, which explain it. */ -}}
{{- $host := .Values.hostNetwork }}
{{- $metricsPort := ternary $host.metricsPort 8443 $host.enabled | int }}
{{- $healthPort := ternary $host.healthPort 8081 $host.enabled | int }}
{{- if $host.enabled }}
  {{- if eq $metricsPort $healthPort }}
    {{- fail "hostNetwork.metricsPort and hostNetwork.healthPort must differ" }}
  {{- end }}
  {{- $level := lookup "v1" "Namespace" "" .Release.Namespace | dig "metadata" "labels" "pod-security.kubernetes.io/enforce" "privileged" }}
  {{- if ne $level "privileged" }}
    {{- fail (printf "the %s Pod Security level refuses hostNetwork; run: kubectl label --overwrite namespace %s pod-security.kubernetes.io/enforce=privileged" $level .Release.Namespace) }}
  {{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "node-cleanup.metadata" (list . "node-cleanup") }}
spec:
  replicas: {{ .Values.replicas }}
  {{- if $host.enabled }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: node-cleanup
  template:
    metadata:
      labels:
        {{- merge (dict "app.kubernetes.io/name" "node-cleanup") .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: node-cleanup
      priorityClassName: {{ .Values.priorityClassName | default "node-cleanup" | quote }}
      dnsPolicy: {{ .Values.dnsPolicy }}
      {{- if $host.enabled }}
      hostNetwork: true
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: node-cleanup
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: node-cleanup
      tolerations:
        {{- include "node-cleanup.tolerations" . | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: {{ include "node-cleanup.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:{{ $metricsPort }}
            - --health-probe-bind-address={{ if $host.enabled }}127.0.0.1{{ end }}:{{ $healthPort }}
            {{- if .Values.dryRun }}
            - --dry-run
            {{- end }}
            {{- with .Values.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- if .Values.apiServer.host }}
            - {name: KUBERNETES_SERVICE_HOST, value: {{ .Values.apiServer.host | quote }}}
            - {name: KUBERNETES_SERVICE_PORT, value: {{ .Values.apiServer.port | quote }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $metricsPort }}}
            - {name: health, containerPort: {{ $healthPort }}}
          livenessProbe:
            httpGet: {path: /healthz, port: health{{ if $host.enabled }}, host: 127.0.0.1{{ end }}}
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health{{ if $host.enabled }}, host: 127.0.0.1{{ end }}}
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if or .Values.talos.enabled .Values.extraVolumeMounts .Values.extraVolumes }}
          volumeMounts:
            {{- if .Values.talos.enabled }}
            - {name: talos, mountPath: /var/run/secrets/talos.dev, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if .Values.talos.enabled }}
        - name: talos
          secret: {secretName: node-cleanup-talos, optional: true}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- end }}
