# Generated from config/rbac/own_name_policy.yaml by "make generate-chart". Do not edit.
matchConditions:
- expression: 'object.?spec.?approvals != (oldObject == null ? optional.none() : oldObject.?spec.?approvals)
    || object.?spec.?retirement != (oldObject == null ? optional.none() : oldObject.?spec.?retirement)'
  name: writes-approvals-or-a-retirement
matchConstraints:
  resourceRules:
  - apiGroups:
    - nodecleanup.dev
    apiVersions:
    - '*'
    operations:
    - CREATE
    - UPDATE
    resources:
    - nodecleanups
validations:
- expression: '!variables.approvalsChanged || variables.addsOneApproval || variables.isRestore'
  message: spec.approvals is a log; you may add one entry at its end, and may not
    change or remove the others
  reason: Forbidden
- expression: variables.names.all(name, name == variables.user || (size(bytes(name))
    >= 253 && name.endsWith('...') && variables.user.startsWith(name.substring(0,
    size(name) - 3)))) || variables.isRestore
  messageExpression: '''you may approve or retire only under your own name, which
    is '' + variables.user'
  reason: Forbidden
variables:
- expression: request.userInfo.username
  name: user
- expression: request.operation == 'CREATE' && authorizer.group('nodecleanup.dev').resource('nodecleanups').subresource('status').check('update').allowed()
  name: isRestore
- expression: object.?spec.?approvals.orValue([]).map(a, [dyn(a.by), dyn(int(timestamp(a.at))),
    dyn(a.holds), dyn(a.?reason.orValue(''))])
  name: approvals
- expression: 'oldObject == null ? [] : oldObject.?spec.?approvals.orValue([]).map(a,
    [dyn(a.by), dyn(int(timestamp(a.at))), dyn(a.holds), dyn(a.?reason.orValue(''''))])'
  name: oldApprovals
- expression: '(object.?spec.?retirement.hasValue() ? [object.spec.retirement] : []).map(r,
    [dyn(r.by), dyn(int(timestamp(r.at))), dyn(int(timestamp(r.lastTransitionTime))),
    dyn(r.?bootID.orValue('''')), dyn(r.?reason.orValue(''''))])'
  name: retirements
- expression: '(oldObject != null && oldObject.?spec.?retirement.hasValue() ? [oldObject.spec.retirement]
    : []).map(r, [dyn(r.by), dyn(int(timestamp(r.at))), dyn(int(timestamp(r.lastTransitionTime))),
    dyn(r.?bootID.orValue('''')), dyn(r.?reason.orValue(''''))])'
  name: oldRetirements
- expression: variables.approvals != variables.oldApprovals
  name: approvalsChanged
- expression: 'size(variables.oldApprovals) == 8 ? 1 : 0'
  name: dropped
- expression: size(variables.approvals) == size(variables.oldApprovals) - variables.dropped
    + 1 && [0, 1, 2, 3, 4, 5, 6].all(i, i >= size(variables.approvals) - 1 || variables.approvals[i]
    == variables.oldApprovals[i + variables.dropped])
  name: addsOneApproval
- expression: '(variables.approvalsChanged && size(variables.approvals) > 0 ? [string(variables.approvals[size(variables.approvals)
    - 1][0])] : []) + variables.retirements.filter(r, !(r in variables.oldRetirements)).map(r,
    string(r[0]))'
  name: names
