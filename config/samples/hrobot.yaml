apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: hrobot
spec:
  nodeSelector: {}
  mode: DryRun
  sources:
    - hrobot:
        secretRef: {name: hrobot}
