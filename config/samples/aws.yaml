apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: aws
spec:
  nodeSelector: {}
  sources:
    # Leave secretRef out to use IRSA, Pod Identity or the instance's role.
    - aws:
        secretRef:
          name: aws
  mode: DryRun
