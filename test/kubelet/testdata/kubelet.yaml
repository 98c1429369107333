# A kubelet that runs no pods and leaves the host alone. Its heartbeats keep their default timing.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$DIR/containerd.sock
volumePluginDir: $DIR/volume-plugins
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
makeIPTablesUtilChains: false
localStorageCapacityIsolation: false
enableServer: false
healthzPort: 0
authentication:
  webhook: {enabled: false}
authorization: {mode: AlwaysAllow}
# The host's disks and memory must not taint the Node.
evictionHard: {memory.available: 0%}
