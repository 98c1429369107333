# One policy for each of two pools. A Node with neither label is left alone.
# Cloud workers come and go, so they are confirmed quickly. Change the mode to Automatic when you trust it.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: cloud-workers
spec:
  nodeSelector:
    matchLabels: {pool: cloud}
  mode: DryRun
  sources:
    - hcloud:
        secretRef: {name: hcloud}
  notReadyFor: 2m
  graceWindow: 3m
---
# Dedicated servers hold data and seldom go, so they get more time. Change the mode to Manual to approve each one.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: dedicated
spec:
  nodeSelector:
    matchLabels: {pool: dedicated}
  mode: DryRun
  sources:
    - hrobot:
        secretRef: {name: hrobot}
  notReadyFor: 30m
  confirmations: 5
  graceWindow: 1h
  limits: {deletionsPerHour: 2}
