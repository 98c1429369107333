# Lets the operator put back the Node of a machine that has returned.
# config/default does so already, so this changes only a base that has no-restore.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: rbac.authorization.k8s.io/v1
      kind: ClusterRole
      metadata:
        name: node-cleanup-restore
      rules:
        - apiGroups: [""]
          resources: [nodes]
          verbs: [create]
