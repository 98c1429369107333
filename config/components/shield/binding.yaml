apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: node-cleanup-shield
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  policyName: node-cleanup-shield
  validationActions: [Deny]
