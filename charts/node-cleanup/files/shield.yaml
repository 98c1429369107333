# Generated from config/components/shield/policy.yaml by "make generate-chart". Do not edit.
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
- expression: '!(''nodecleanup.dev/opt-out'' in variables.annotations) || variables.annotations[''nodecleanup.dev/opt-out''].matches(''^(?i)false$'')'
  messageExpression: '''the Node is opted out of deletion; to allow it, run: kubectl
    annotate node '' + oldObject.metadata.name + '' nodecleanup.dev/opt-out-'''
  reason: Forbidden
- expression: '!(''nodecleanup.dev/opt-out-until'' in variables.annotations) || (request.userInfo.username.matches(''^system:serviceaccount:[^:]+:.*node-cleanup'')
    && authorizer.group(''nodecleanup.dev'').resource(''nodecleanups'').subresource(''status'').check(''update'').allowed())'
  messageExpression: '''the Node has an opt-out-until, whose time only node-cleanup
    can read; to allow the delete, run: kubectl annotate node '' + oldObject.metadata.name
    + '' nodecleanup.dev/opt-out-until-'''
  reason: Forbidden
variables:
- expression: 'has(oldObject.metadata.annotations) ? oldObject.metadata.annotations
    : {}'
  name: annotations
