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
      # The operator signs its own certificate unless it is given one. So the scrape carries a token that is good for nothing else.
      authorization:
        credentials: {name: node-cleanup-metrics-token, key: token}
      tlsConfig:
        insecureSkipVerify: true
