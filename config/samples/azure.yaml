apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: azure
spec:
  nodeSelector: {}
  sources:
    - azure:
        secretRef:
          name: azure
  mode: DryRun
