apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: hcloud
spec:
  nodeSelector: {}
  mode: DryRun
  sources:
    - hcloud:
        secretRef: {name: hcloud}
