apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: openstack
spec:
  nodeSelector: {}
  sources:
    - openstack:
        secretRef:
          name: openstack
      # For Nodes with no openstack:// providerID:
      # matchBy: [SystemUUID]
  mode: DryRun
