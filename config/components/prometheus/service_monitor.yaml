apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: node-cleanup
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-cleanup
  endpoints:
    - port: metrics
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # The operator signs its own certificate unless it is given one: see docs/monitoring.md.
      tlsConfig:
        insecureSkipVerify: true
