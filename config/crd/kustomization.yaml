apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - bases/nodecleanup.dev_nodecleanuppolicies.yaml
  - bases/nodecleanup.dev_nodecleanups.yaml
