# Takes away the rights to watch and write the Leases of Nodes.
# The role is emptied and not left out, because "kubectl apply" would leave an earlier install's in place.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: node-cleanup-kept-leases
      rules: []
