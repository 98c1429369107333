image:
  # No image is published: build one and name it here. See docs/install.md.
  repository: node-cleanup
  # The default is the chart's appVersion.
  tag: ""
  # If set, it is used in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Each key is the name of a NodeCleanupPolicy, and each value its spec:
#   workers:
#     nodeSelector: {}
#     sources:
#       - hcloud: {secretRef: {name: hcloud}}
#       - vsphere: {secretRef: {name: vsphere}}
#       - {libvirt: {secretRef: {name: libvirt}}, matchBy: [SystemUUID]}
policies: {}

# Treat every policy as DryRun.
dryRun: false

# A policy with "restore: Automatic" needs both of the next two. If one is off, the policies above default to "restore: Manual".
restore:
  # Grant the right to create Nodes.
  enabled: true
keptLeases:
  # Grant the rights to watch and write the Leases in kube-node-lease. Without them, a Node that is only presumed gone stays.
  enabled: true

localClaims:
  # Grant the rights that a policy's deleteLocalClaims needs: to delete claims, and to set their volumes to Retain.
  enabled: false

shield:
  # Refuse the deletion of an opted-out Node, by anyone.
  optedOut: false
  # Refuse the deletion of any Node by a cloud controller manager.
  cloudControllers: false
  # More users for cloudControllers to refuse, such as system:serviceaccount:kube-system:my-ccm.
  extraUsers: []

talos:
  # Create a talos.dev ServiceAccount with os:reader, and mount its talosconfig.
  enabled: false

hostNetwork:
  # Run on the Node's network. The namespace must be at the privileged Pod Security level.
  enabled: false
  metricsPort: 18443
  # On loopback only.
  healthPort: 18081

# Where to reach the API server, in place of the kubernetes Service. Its certificate must name the host.
apiServer:
  host: ""
  port: 6443

prometheus:
  # Create a ServiceMonitor and the alert rules, for the Prometheus Operator.
  enabled: false
  # Labels by which your Prometheus selects the two.
  labels: {}
  # Where your copy of docs/runbook.md can be read. Each alert's runbook_url is this, with the alert's anchor.
  runbookURL: docs/runbook.md
  # The operator signs its own certificate. The scrape therefore carries a token that opens only the metrics.
  tlsConfig:
    insecureSkipVerify: true

grafana:
  # Create the dashboard's ConfigMap.
  enabled: false

crds:
  # Keep the CRDs up to date. Set this to false, and pass --skip-crds, if something else manages them.
  upgrade: true

uninstallHook:
  # The hook takes the operator's cordons and taints off the Nodes. Helm and Flux have it. "helm template" leaves it out unless this is true.
  # Set it under Argo CD, and give the Application the resources finalizer: see examples/gitops/argocd.yaml.
  always: false

replicas: 2
resources:
  requests: {cpu: 10m, memory: 128Mi}
  limits: {memory: 256Mi}

# An existing PriorityClass. Without one the chart creates its own.
priorityClassName: ""
# Default is the Node's resolver. A webhook at a Service's name needs ClusterFirst.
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

# For workload identity.
serviceAccount:
  annotations: {}
podLabels: {}
podAnnotations: {}

extraArgs: []
extraEnv: []
extraTolerations: []
extraVolumes: []
extraVolumeMounts: []
