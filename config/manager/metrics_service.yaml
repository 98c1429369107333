apiVersion: v1
kind: Service
metadata:
  name: node-cleanup-metrics
spec:
  selector:
    app.kubernetes.io/name: node-cleanup
  ports:
    - {name: metrics, port: 8443, targetPort: metrics}
