apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-cleanup-shield-cloud-controllers
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [DELETE]}
  variables:
    # To add users, patch this first variable.
    - name: extraUsers
      expression: "[]"
    # The first is the lifecycle controller's account under --use-service-account-credentials.
    # The last are the pods' own accounts in the charts of Syself (for Hetzner), Linode and Harvester.
    - name: isCloudController
      expression: >-
        request.userInfo.username == 'system:serviceaccount:kube-system:node-controller' ||
        request.userInfo.username.matches('(cloud-controller-manager|:cloud-node-lifecycle-controller)$') ||
        request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*(ccm-(hetzner|hcloud|linode)|harvester-cloud-provider)')
  validations:
    - expression: "!variables.isCloudController && !(request.userInfo.username in dyn(variables.extraUsers))"
      reason: Forbidden
      message: cloud controllers may not delete Nodes in this cluster; that is left to node-cleanup and its policies
