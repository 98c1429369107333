# Lets the operator put back the Node of a machine that has returned.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
