apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-cleanup-shield
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [nodes], operations: [DELETE]}
  variables:
    - name: annotations
      expression: "has(oldObject.metadata.annotations) ? oldObject.metadata.annotations : {}"
  # The name comes from oldObject, since a request that deletes many Nodes has none.
  validations:
    - expression: >-
        !('nodecleanup.dev/opt-out' in variables.annotations) ||
        variables.annotations['nodecleanup.dev/opt-out'].matches('^(?i)false$')
      reason: Forbidden
      messageExpression: >-
        'the Node is opted out of deletion; to allow it, run: kubectl annotate node ' + oldObject.metadata.name + ' nodecleanup.dev/opt-out-'
    # An admission policy has no clock, so only the operator, which has one, may act on a time that has passed.
    # An overlay may add to the operator's name, and anyone may use that name. So the right to write a record's status decides.
    - expression: >-
        !('nodecleanup.dev/opt-out-until' in variables.annotations) ||
        (request.userInfo.username.matches('^system:serviceaccount:[^:]+:.*node-cleanup') &&
        authorizer.group('nodecleanup.dev').resource('nodecleanups').subresource('status').check('update').allowed())
      reason: Forbidden
      messageExpression: >-
        'the Node has an opt-out-until, whose time only node-cleanup can read; to allow the delete, run: kubectl annotate node ' + oldObject.metadata.name + ' nodecleanup.dev/opt-out-until-'
