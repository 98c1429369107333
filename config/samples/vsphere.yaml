apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: vsphere
spec:
  nodeSelector: {}
  sources:
    - vsphere:
        secretRef:
          name: vsphere
        # For Nodes that died before the operator came, if no permission hides a VM from the account:
        # seesEveryVM: true
      # For Nodes with no vsphere:// providerID:
      # matchBy: [SystemUUID]
  mode: DryRun
