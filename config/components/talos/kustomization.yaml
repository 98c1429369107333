# Mounts a read-only talosconfig that Talos renews. The control planes must allow it: see docs/install.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service_account.yaml
patches:
  - path: deployment.yaml
