apiVersion: v1
kind: Namespace
metadata:
  name: node-cleanup-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
