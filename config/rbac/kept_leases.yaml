# Lets the operator keep a deleted Node's Lease, and see it renewed. components/no-kept-leases takes that away.
# An overlay that sets the namespace would move a Role out of kube-node-lease. So this is a ClusterRole, which kept_leases_policy.yaml narrows.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: node-cleanup-kept-leases
rules:
  # Under the admission plugin OwnerReferencesPermissionEnforcement, only a user who may delete a Lease may change its owners.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [watch, create, patch, delete]
  # No request has this verb. The admission policy knows the operator by it, whatever an overlay does to its name and namespace.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [node-cleanup-confined]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: node-cleanup-kept-leases
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: node-cleanup-kept-leases
subjects:
  - kind: ServiceAccount
    name: node-cleanup
