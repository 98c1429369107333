# Grants the rights that a policy's deleteLocalClaims needs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
