# Generated from config/components/prometheus/alerts.yaml by "make generate-chart". Do not edit.
groups:
- name: node-cleanup
  rules:
  - alert: NodeCleanupMachineReturned
    annotations:
      runbook_url: docs/runbook.md#nodecleanupmachinereturned
      summary: A machine of the policy {{ $labels.policy }} runs, but its Node is
        deleted.
    expr: max by (policy, reason) (max_over_time(node_cleanup_nodes{reason=~"MachineReturned|DeletedByOther"}[5m]))
      > 0
    labels:
      severity: critical
  - alert: NodeCleanupLiveNodeWasDeleted
    annotations:
      runbook_url: docs/runbook.md#nodecleanuplivenodewasdeleted
      summary: In the last hour, the machine of a deleted Node of the policy {{ $labels.policy
        }} was found running.
    expr: sum by (policy, reason) (increase(node_cleanup_machines_returned_total[1h]))
      > 0 unless max by (policy, reason) (max_over_time(node_cleanup_nodes{reason=~"MachineReturned|DeletedByOther"}[5m]))
    labels:
      severity: warning
  - alert: NodeCleanupMassFailure
    annotations:
      runbook_url: docs/runbook.md#nodecleanupmassfailure
      summary: Many Nodes failed together, and the policy {{ $labels.policy }} holds
        {{ $value }} of them.
    expr: max by (policy) (max_over_time(node_cleanup_holds{hold="MassFailure"}[5m]))
      > 0
    for: 10m
    keep_firing_for: 30m
    labels:
      severity: critical
  - alert: NodeCleanupPodsStranded
    annotations:
      runbook_url: docs/runbook.md#nodecleanuppodsstranded
      summary: Deleted Nodes of the policy {{ $labels.policy }} have left pods that
        cannot start elsewhere ({{ $value }}).
    expr: max by (policy) (max_over_time(node_cleanup_stranded_pods[5m])) > 0
    for: 15m
    labels:
      severity: warning
  - alert: NodeCleanupSourceBlind
    annotations:
      runbook_url: docs/runbook.md#nodecleanupsourceblind
      summary: A source of the policy {{ $labels.policy }} cannot see a Node that
        is alive.
    expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="SourcesTrusted",
      reason="SourceBlind"}[5m])) == 0
    for: 15m
    labels:
      severity: warning
  - alert: NodeCleanupSourceUnknown
    annotations:
      runbook_url: docs/runbook.md#nodecleanupsourceunknown
      summary: A source of the policy {{ $labels.policy }} cannot tell whether a NotReady
        Node's machine exists.
    expr: max by (policy) (max_over_time(node_cleanup_nodes{reason="SourceUnknown"}[5m]))
      > 0
    for: 30m
    labels:
      severity: warning
  - alert: NodeCleanupHeldTooLong
    annotations:
      runbook_url: docs/runbook.md#nodecleanupheldtoolong
      summary: The policy {{ $labels.policy }} has had dead Nodes on hold for six
        hours.
    expr: max by (policy) (max_over_time(node_cleanup_nodes{phase="Held", reason!~"OptedOut|DryRun"}[5m]))
      > 0
    for: 6h
    labels:
      severity: warning
  - alert: NodeCleanupNodeStuck
    annotations:
      runbook_url: docs/runbook.md#nodecleanupnodestuck
      summary: The policy {{ $labels.policy }} has kept NotReady Nodes as {{ $labels.reason
        }} for a day.
    expr: max by (policy, reason) (max_over_time(node_cleanup_nodes{phase="Watching",
      reason=~"MachineRunning|MachineStopped|MachineExists|LeaseRenewing|VerdictRefuted|StaleProviderID"}[5m]))
      > 0
    for: 24h
    labels:
      severity: warning
  - alert: NodeCleanupNotifyFailing
    annotations:
      runbook_url: docs/runbook.md#nodecleanupnotifyfailing
      summary: The messages of the policy {{ $labels.policy }} do not reach their
        receiver.
    expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="Notifying"}[5m]))
      == 0
    for: 15m
    labels:
      severity: warning
  - alert: NodeCleanupFinalizerStuck
    annotations:
      runbook_url: docs/runbook.md#nodecleanupfinalizerstuck
      summary: Another controller's finalizer holds a deleted Node of the policy {{
        $labels.policy }}.
    expr: max by (policy) (max_over_time(node_cleanup_nodes{reason="FinalizerPending"}[5m]))
      > 0
    for: 30m
    labels:
      severity: warning
  - alert: NodeCleanupWriteFailing
    annotations:
      runbook_url: docs/runbook.md#nodecleanupwritefailing
      summary: The API server keeps refusing the write {{ $labels.write }} for the
        policy {{ $labels.policy }}.
    expr: max by (policy, write) (max_over_time(node_cleanup_failing_writes[5m]))
      > 0
    for: 10m
    labels:
      severity: warning
  - alert: NodeCleanupPolicyNotReady
    annotations:
      runbook_url: docs/runbook.md#nodecleanuppolicynotready
      summary: The policy {{ $labels.policy }} cannot do its work.
    expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="Ready",
      reason!~"Ready|SourceBlind|WriteFailed"}[5m])) == 0
    for: 30m
    labels:
      severity: warning
  - alert: NodeCleanupOperatorDown
    annotations:
      runbook_url: docs/runbook.md#nodecleanupoperatordown
      summary: No replica of node-cleanup leads, or none can be scraped.
    expr: absent(node_cleanup_leading == 1)
    for: 10m
    labels:
      severity: warning
