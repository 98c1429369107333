apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: proxmox
spec:
  nodeSelector: {}
  sources:
    - proxmox:
        secretRef:
          name: proxmox
      # For Nodes with no proxmox:// providerID:
      # matchBy: [SystemUUID]
  mode: DryRun
