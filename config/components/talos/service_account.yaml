apiVersion: talos.dev/v1alpha1
kind: ServiceAccount
metadata:
  name: node-cleanup-talos
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  roles: [os:reader]
