apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-cleanup
  namespace: node-cleanup-system
spec:
  template:
    spec:
      containers:
        - name: manager
          volumeMounts:
            - {name: talos, mountPath: /var/run/secrets/talos.dev, readOnly: true}
      volumes:
        # Optional, so that the other sources work, and the policy can report it, while Talos has made no Secret.
        - name: talos
          secret: {secretName: node-cleanup-talos, optional: true}
