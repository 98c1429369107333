# Confines the writes that kept_leases.yaml grants to kube-node-lease.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-cleanup-kept-leases
spec:
  matchConstraints:
    # The kubelets' heartbeats never reach an expression.
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-node-lease]}
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: ["*"], resources: [leases], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    # The name only spares other leader elections the call to the authorizer. Other programs have such a name too, so the verb decides.
    - name: is-the-operator
      expression: >-
        request.userInfo.username.contains('node-cleanup') &&
        authorizer.group('coordination.k8s.io').resource('leases').check('node-cleanup-confined').allowed()
  validations:
    # kept_leases.yaml does not grant update, so whoever may update this Lease has it from another role:
    # the operator for its own leader Lease, or an administrator, whose "*" includes the verb above.
    - expression: authorizer.requestResource.check('update').allowed()
      reason: Forbidden
      message: node-cleanup may write only the Leases in kube-node-lease, and its own leader Lease
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-cleanup-kept-leases
spec:
  policyName: node-cleanup-kept-leases
  validationActions: [Deny]
