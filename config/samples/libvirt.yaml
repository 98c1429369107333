apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: libvirt
spec:
  nodeSelector: {}
  sources:
    - libvirt:
        secretRef:
          name: libvirt
      matchBy: [SystemUUID]
  mode: DryRun
