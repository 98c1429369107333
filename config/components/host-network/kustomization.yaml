# Runs the operator on its Node's network, so that it needs neither a CNI nor kube-proxy.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
    target: {kind: Deployment, name: node-cleanup}
  # Only the privileged level admits hostNetwork. The container keeps all its other restrictions.
  - patch: |
      apiVersion: v1
      kind: Namespace
      metadata:
        name: node-cleanup-system
        labels:
          pod-security.kubernetes.io/enforce: privileged
