apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: kubevirt
spec:
  nodeSelector: {}
  sources:
    - kubevirt:
        secretRef:
          name: kubevirt
        # If the VMs are not in the namespace of the kubeconfig's context:
        # namespace: guests
      # For Nodes with no kubevirt:// or harvester:// providerID:
      # matchBy: [SystemUUID]
  mode: DryRun
