# Installs the chart from your own copy of this repository. Change the url, the tag and the image.
# Create the Secret hcloud in node-cleanup-system in your usual way.
apiVersion: v1
kind: Namespace
metadata:
  name: node-cleanup-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: node-cleanup
  namespace: node-cleanup-system
spec:
  interval: 1h
  url: https://git.example.com/node-cleanup.git
  ref:
    tag: v0.1.0
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: node-cleanup
  namespace: node-cleanup-system
spec:
  interval: 1h
  releaseName: node-cleanup
  chart:
    spec:
      chart: charts/node-cleanup
      sourceRef: {kind: GitRepository, name: node-cleanup}
      # The chart's version in Git does not change, so follow the commit.
      reconcileStrategy: Revision
  upgrade:
    # Before the rest, so that a policy can use a new field in the same commit.
    crds: CreateReplace
  values:
    image:
      repository: registry.example.com/node-cleanup
      tag: v0.1.0
    policies:
      workers:
        nodeSelector: {}
        mode: DryRun
        sources:
          - hcloud:
              secretRef: {name: hcloud}
