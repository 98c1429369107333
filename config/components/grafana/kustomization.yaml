# The dashboard, in a ConfigMap with the label that Grafana's sidecar looks for.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: node-cleanup-dashboard
    namespace: node-cleanup-system
    files: [node-cleanup.json]
    options:
      disableNameSuffixHash: true
      labels:
        app.kubernetes.io/name: node-cleanup
        grafana_dashboard: "1"
