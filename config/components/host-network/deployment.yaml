- op: add
  path: /spec/template/spec/hostNetwork
  value: true

# A Node with no CNI is NotReady.
- op: add
  path: /spec/template/spec/tolerations/-
  value: {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}

# The ports are now the host's, where 8443 and 8081 are often taken. The probes need only loopback.
- op: replace
  path: /spec/template/spec/containers/0/args/2
  value: --metrics-bind-address=:18443
- op: replace
  path: /spec/template/spec/containers/0/args/3
  value: --health-probe-bind-address=127.0.0.1:18081
- op: replace
  path: /spec/template/spec/containers/0/ports
  value:
    - {name: metrics, containerPort: 18443}
    - {name: health, containerPort: 18081}
- op: add
  path: /spec/template/spec/containers/0/livenessProbe/httpGet/host
  value: 127.0.0.1
- op: add
  path: /spec/template/spec/containers/0/readinessProbe/httpGet/host
  value: 127.0.0.1

# A new pod cannot start beside an old one. Recreate would wait for ever for a pod on a dead Node.
- op: add
  path: /spec/strategy
  value:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}

# Without this ConfigMap the operator uses the kubernetes Service, which needs kube-proxy.
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: KUBERNETES_SERVICE_HOST
    valueFrom:
      configMapKeyRef: {name: node-cleanup-api-server, key: host, optional: true}
- op: add
  path: /spec/template/spec/containers/0/env/-
  value:
    name: KUBERNETES_SERVICE_PORT
    valueFrom:
      configMapKeyRef: {name: node-cleanup-api-server, key: port, optional: true}
