apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: node-cleanup-system
labels:
  - pairs:
      app.kubernetes.io/name: node-cleanup
resources:
  - namespace.yaml
  - ../crd
  - ../rbac
  - ../manager
