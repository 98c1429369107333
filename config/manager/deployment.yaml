apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-cleanup
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: node-cleanup
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-cleanup
    spec:
      serviceAccountName: node-cleanup
      priorityClassName: node-cleanup
      # The Node's own resolver: cluster DNS may have been on the machines that died.
      dnsPolicy: Default
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference:
                matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      topologySpreadConstraints:
        # A soft rule could lose to the preference above. Honor leaves dead Nodes out of the count.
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
        # Taints that stay are tolerated as NoSchedule only: a bounded toleration would evict the pod every 30 s.
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/etcd, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists, effect: NoSchedule}
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
        - {key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule}
        - {key: node.cilium.io/agent-not-ready, operator: Exists, effect: NoSchedule}
        - {key: node.cilium.io/agent-not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 30}
        # Only the operator removes its own taints, so it must be able to start on a Node that has come back with them.
        # A machine that is still off also has the unreachable NoSchedule taint, which keeps the pod away.
        - {key: node.cloudprovider.kubernetes.io/shutdown, operator: Equal, value: node-cleanup, effect: NoSchedule}
        # Five minutes are enough to start and remove the taint. With no bound, the pod would stay on a machine
        # that is off whenever Kubernetes stops evicting from unreachable Nodes, as it does if most are down.
        - {key: node.kubernetes.io/out-of-service, operator: Equal, value: node-cleanup, effect: NoExecute, tolerationSeconds: 300}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: node-cleanup:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --leader-elect
            - --metrics-bind-address=:8443
            - --health-probe-bind-address=:8081
          env:
            # Go collects harder near the limit, instead of growing through it.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
          ports:
            - {name: metrics, containerPort: 8443}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            initialDelaySeconds: 15
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 10m, memory: 128Mi}
            limits: {memory: 256Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
