# Installs the chart from your own copy of this repository. Change the repoURL, the revision and the image.
# Create the Secret hcloud in node-cleanup-system in your usual way.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: node-cleanup
  namespace: argocd
  # Deleting the Application removes the install. Without this, the uninstall hook would stop the operator and leave the rest.
  finalizers: [resources-finalizer.argocd.argoproj.io]
spec:
  # A project of your own must also allow the namespace kube-node-lease, where the chart has a Role.
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: node-cleanup-system
  source:
    repoURL: https://git.example.com/node-cleanup.git
    targetRevision: v0.1.0
    path: charts/node-cleanup
    helm:
      releaseName: node-cleanup
      valuesObject:
        image:
          repository: registry.example.com/node-cleanup
          tag: v0.1.0
        # Argo CD 3.3 and later run the hook, which takes the operator's cordons and taints off the Nodes.
        uninstallHook: {always: true}
        policies:
          workers:
            nodeSelector: {}
            mode: DryRun
            sources:
              - hcloud:
                  secretRef: {name: hcloud}
  syncPolicy:
    automated: {prune: true, selfHeal: true}
    syncOptions: [CreateNamespace=true]
    managedNamespaceMetadata:
      labels:
        pod-security.kubernetes.io/enforce: restricted
