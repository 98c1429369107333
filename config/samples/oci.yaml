apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: oci
spec:
  nodeSelector: {}
  sources:
    - oci:
        secretRef:
          name: oci
  mode: DryRun
