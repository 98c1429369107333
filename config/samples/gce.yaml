apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: gce
spec:
  nodeSelector: {}
  sources:
    # Leave secretRef out to use workload identity or the VM's service account.
    - gce:
        secretRef:
          name: gce
  mode: DryRun
