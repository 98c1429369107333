# For servers with a BMC. One that is switched off keeps its Node, and its pods are failed over.
# One that is unracked takes its BMC along, so lease decides: choose a silence that is longer than any repair.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: redfish
spec:
  nodeSelector: {}
  mode: DryRun
  stoppedMachines: Failover
  sources:
    - redfish:
        secretRef: {name: redfish}
    - lease: {silentFor: 24h}
