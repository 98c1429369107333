# Generated from config/components/shield-cloud-controllers/policy.yaml by "make generate-chart". Do not edit.
matchConstraints:
  resourceRules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - DELETE
    resources:
    - nodes
validations:
- expression: '!variables.isCloudController && !(request.userInfo.username in dyn(variables.extraUsers))'
  message: cloud controllers may not delete Nodes in this cluster; that is left to
    node-cleanup and its policies
  reason: Forbidden
variables:
- expression: '[]'
  name: extraUsers
- expression: request.userInfo.username == 'system:serviceaccount:kube-system:node-controller'
    || request.userInfo.username.matches('(cloud-controller-manager|:cloud-node-lifecycle-controller)$')
    || request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*(ccm-(hetzner|hcloud|linode)|harvester-cloud-provider)')
  name: isCloudController
