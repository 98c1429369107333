# Lets nobody approve or retire under another's name, or edit what another has approved.
# A bare edit of spec.approvedHolds names nobody, and is allowed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: node-cleanup-own-name
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodecleanup.dev], apiVersions: ["*"], resources: [nodecleanups], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: writes-approvals-or-a-retirement
      expression: >-
        object.?spec.?approvals != (oldObject == null ? optional.none() : oldObject.?spec.?approvals) ||
        object.?spec.?retirement != (oldObject == null ? optional.none() : oldObject.?spec.?retirement)
  variables:
    - name: user
      expression: request.userInfo.username
    # A restore from a backup creates records with others' names in them. Whoever may write a record's status can make it say anything anyway.
    - name: isRestore
      expression: >-
        request.operation == 'CREATE' &&
        authorizer.group('nodecleanup.dev').resource('nodecleanups').subresource('status').check('update').allowed()

    # A client may write the same entry in another way, such as in another time zone. So entries are compared by what they mean.
    - name: approvals
      expression: >-
        object.?spec.?approvals.orValue([]).map(a,
        [dyn(a.by), dyn(int(timestamp(a.at))), dyn(a.holds), dyn(a.?reason.orValue(''))])
    - name: oldApprovals
      expression: >-
        oldObject == null ? [] : oldObject.?spec.?approvals.orValue([]).map(a,
        [dyn(a.by), dyn(int(timestamp(a.at))), dyn(a.holds), dyn(a.?reason.orValue(''))])
    - name: retirements
      expression: >-
        (object.?spec.?retirement.hasValue() ? [object.spec.retirement] : []).map(r,
        [dyn(r.by), dyn(int(timestamp(r.at))), dyn(int(timestamp(r.lastTransitionTime))), dyn(r.?bootID.orValue('')), dyn(r.?reason.orValue(''))])
    - name: oldRetirements
      expression: >-
        (oldObject != null && oldObject.?spec.?retirement.hasValue() ? [oldObject.spec.retirement] : []).map(r,
        [dyn(r.by), dyn(int(timestamp(r.at))), dyn(int(timestamp(r.lastTransitionTime))), dyn(r.?bootID.orValue('')), dyn(r.?reason.orValue(''))])

    - name: approvalsChanged
      expression: variables.approvals != variables.oldApprovals
    # A record holds eight approvals. The oldest makes room for a ninth.
    - name: dropped
      expression: "size(variables.oldApprovals) == 8 ? 1 : 0"
    - name: addsOneApproval
      expression: >-
        size(variables.approvals) == size(variables.oldApprovals) - variables.dropped + 1 &&
        [0, 1, 2, 3, 4, 5, 6].all(i,
        i >= size(variables.approvals) - 1 || variables.approvals[i] == variables.oldApprovals[i + variables.dropped])
    # The names under which this write approves or retires.
    - name: names
      expression: >-
        (variables.approvalsChanged && size(variables.approvals) > 0 ? [string(variables.approvals[size(variables.approvals) - 1][0])] : []) +
        variables.retirements.filter(r, !(r in variables.oldRetirements)).map(r, string(r[0]))
  validations:
    - expression: "!variables.approvalsChanged || variables.addsOneApproval || variables.isRestore"
      reason: Forbidden
      message: spec.approvals is a log; you may add one entry at its end, and may not change or remove the others
    # The commands cut a name that is longer than 256 bytes, and end it in three dots.
    - expression: >-
        variables.names.all(name, name == variables.user ||
        (size(bytes(name)) >= 253 && name.endsWith('...') && variables.user.startsWith(name.substring(0, size(name) - 3)))) ||
        variables.isRestore
      reason: Forbidden
      messageExpression: "'you may approve or retire only under your own name, which is ' + variables.user"
