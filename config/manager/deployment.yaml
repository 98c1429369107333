apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-cleanup
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: node-cleanup
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-cleanup
    spec:
      serviceAccountName: node-cleanup
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: node-cleanup:dev
          args: [run, --leader-elect]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
