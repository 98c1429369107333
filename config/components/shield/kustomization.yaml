# Refuses the deletion of an opted-out Node, by anyone.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
  - binding.yaml
