# Lets the operator put back the Node of a machine that has returned.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
patches:
  # Without a namespace of its own, the subject follows the ServiceAccount into an overlay's.
  - target: {kind: ClusterRoleBinding, name: node-cleanup-restore}
    patch: |
      - {op: remove, path: /subjects/0/namespace}
