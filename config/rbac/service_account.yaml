apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-cleanup
