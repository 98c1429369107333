apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-cleanup-own-name
spec:
  policyName: node-cleanup-own-name
  validationActions: [Deny]
