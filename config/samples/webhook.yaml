apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: webhook
spec:
  nodeSelector: {}
  mode: DryRun
  sources:
    - webhook:
        secretRef: {name: webhook}
        providerIDPrefixes: ["inventory://"]
