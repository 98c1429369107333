# Reports the Talos Nodes that have left the cluster's discovery service.
# It needs config/components/talos, or a secretRef: see docs/sources/talos.md.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: talos
spec:
  nodeSelector: {}
  sources:
    - talos:
        absentFor: 20m
  # Change to Automatic once "kubectl get nc" shows what you expect.
  mode: DryRun
