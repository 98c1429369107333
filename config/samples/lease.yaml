# For machines that no API knows about. It needs no credential, and cannot tell a destroyed machine
# from one that is off or cut off: choose a silence that is longer than any repair.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: lease
spec:
  nodeSelector: {}
  mode: DryRun
  sources:
    - lease: {silentFor: 24h}
