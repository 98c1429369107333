apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata: {name: demo}
spec:
  nodeSelector: {}
  sources:
    - hcloud: {secretRef: {name: hcloud}}
  mode: Automatic            # default: DryRun
  notReadyFor: 1s            # default: 5m
  graceWindow: 4s            # default: 5m
  controlPlane: Delete       # default: Keep
  limits: {settleFor: 30s}   # default: 1h
