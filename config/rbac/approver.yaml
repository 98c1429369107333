# For people: the commands approve and retire. Nobody is bound to it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-approver
rules:
  # retire creates the record of a Node that has none yet. A record's status stays the operator's.
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanups]
    verbs: [create, patch]
  # The rest is viewer.yaml, so that one binding is enough.
  - apiGroups: [nodecleanup.dev]
    resources: [nodecleanuppolicies, nodecleanups]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [nodes, pods, persistentvolumes, persistentvolumeclaims, events]
    verbs: [get, list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [deployments, daemonsets]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [node-cleanup-refuted]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    verbs: [list]
