# Refuses the deletion of any Node by a cloud controller manager. node-cleanup then does that job.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - policy.yaml
  - binding.yaml
