# A cluster with one master, whose machine is sometimes rebuilt on the same disk. Opt its Node out first:
#
#   kubectl annotate node NAME nodecleanup.dev/opt-out=true
#
# The master is still watched and reported, and the workers are cleaned up as usual.
# No approval or policy lifts an opt-out.
apiVersion: nodecleanup.dev/v1alpha1
kind: NodeCleanupPolicy
metadata:
  name: single-master
spec:
  nodeSelector: {}
  mode: DryRun
  sources:
    - openstack:
        secretRef: {name: openstack}
  # The default. It holds a master that has lost the annotation.
  controlPlane: Keep
