# The one place to edit the alerts. "make generate-chart" copies them into the chart.
# Only the leader reports records and policies, so max_over_time keeps a change of leader from restarting a wait.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: node-cleanup
  namespace: node-cleanup-system
  labels:
    app.kubernetes.io/name: node-cleanup
spec:
  groups:
    - name: node-cleanup
      rules:
        - alert: NodeCleanupMachineReturned
          expr: max by (policy, reason) (max_over_time(node_cleanup_nodes{reason=~"MachineReturned|DeletedByOther"}[5m])) > 0
          labels: {severity: critical}
          annotations:
            summary: A machine of the policy {{ $labels.policy }} runs, but its Node is deleted.
            runbook_url: docs/runbook.md#nodecleanupmachinereturned

        - alert: NodeCleanupLiveNodeWasDeleted
          expr: >-
            sum by (policy, reason) (increase(node_cleanup_machines_returned_total[1h])) > 0
            unless max by (policy, reason) (max_over_time(node_cleanup_nodes{reason=~"MachineReturned|DeletedByOther"}[5m]))
          labels: {severity: warning}
          annotations:
            summary: In the last hour, the machine of a deleted Node of the policy {{ $labels.policy }} was found running.
            runbook_url: docs/runbook.md#nodecleanuplivenodewasdeleted

        - alert: NodeCleanupMassFailure
          expr: max by (policy) (max_over_time(node_cleanup_holds{hold="MassFailure"}[5m])) > 0
          for: 10m
          # One other answer drops the hold until the count is full again.
          keep_firing_for: 30m
          labels: {severity: critical}
          annotations:
            summary: Many Nodes failed together, and the policy {{ $labels.policy }} holds {{ $value }} of them.
            runbook_url: docs/runbook.md#nodecleanupmassfailure

        # The wait leaves deleteLocalClaims its default grace window, and the look back, to put the pod right.
        - alert: NodeCleanupPodsStranded
          expr: max by (policy) (max_over_time(node_cleanup_stranded_pods[5m])) > 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: Deleted Nodes of the policy {{ $labels.policy }} have left pods that cannot start elsewhere ({{ $value }}).
            runbook_url: docs/runbook.md#nodecleanuppodsstranded

        - alert: NodeCleanupSourceBlind
          expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="SourcesTrusted", reason="SourceBlind"}[5m])) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: A source of the policy {{ $labels.policy }} cannot see a Node that is alive.
            runbook_url: docs/runbook.md#nodecleanupsourceblind

        - alert: NodeCleanupSourceUnknown
          expr: max by (policy) (max_over_time(node_cleanup_nodes{reason="SourceUnknown"}[5m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: A source of the policy {{ $labels.policy }} cannot tell whether a NotReady Node's machine exists.
            runbook_url: docs/runbook.md#nodecleanupsourceunknown

        # A held record's reason is its first hold, and these two come first. They are what the user asked for.
        - alert: NodeCleanupHeldTooLong
          expr: max by (policy) (max_over_time(node_cleanup_nodes{phase="Held", reason!~"OptedOut|DryRun"}[5m])) > 0
          for: 6h
          labels: {severity: warning}
          annotations:
            summary: The policy {{ $labels.policy }} has had dead Nodes on hold for six hours.
            runbook_url: docs/runbook.md#nodecleanupheldtoolong

        - alert: NodeCleanupNodeStuck
          expr: max by (policy, reason) (max_over_time(node_cleanup_nodes{phase="Watching", reason=~"MachineRunning|MachineStopped|MachineExists|LeaseRenewing|VerdictRefuted|StaleProviderID"}[5m])) > 0
          for: 24h
          labels: {severity: warning}
          annotations:
            summary: The policy {{ $labels.policy }} has kept NotReady Nodes as {{ $labels.reason }} for a day.
            runbook_url: docs/runbook.md#nodecleanupnodestuck

        - alert: NodeCleanupNotifyFailing
          expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="Notifying"}[5m])) == 0
          for: 15m
          labels: {severity: warning}
          annotations:
            summary: The messages of the policy {{ $labels.policy }} do not reach their receiver.
            runbook_url: docs/runbook.md#nodecleanupnotifyfailing

        - alert: NodeCleanupFinalizerStuck
          expr: max by (policy) (max_over_time(node_cleanup_nodes{reason="FinalizerPending"}[5m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: Another controller's finalizer holds a deleted Node of the policy {{ $labels.policy }}.
            runbook_url: docs/runbook.md#nodecleanupfinalizerstuck

        - alert: NodeCleanupWriteFailing
          expr: max by (policy, write) (max_over_time(node_cleanup_failing_writes[5m])) > 0
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: The API server keeps refusing the write {{ $labels.write }} for the policy {{ $labels.policy }}.
            runbook_url: docs/runbook.md#nodecleanupwritefailing

        - alert: NodeCleanupPolicyNotReady
          expr: max by (policy) (max_over_time(node_cleanup_policy_condition{type="Ready", reason!~"Ready|SourceBlind|WriteFailed"}[5m])) == 0
          for: 30m
          labels: {severity: warning}
          annotations:
            summary: The policy {{ $labels.policy }} cannot do its work.
            runbook_url: docs/runbook.md#nodecleanuppolicynotready

        - alert: NodeCleanupOperatorDown
          expr: absent(node_cleanup_leading == 1)
          for: 10m
          labels: {severity: warning}
          annotations:
            summary: No replica of node-cleanup leads, or none can be scraped.
            runbook_url: docs/runbook.md#nodecleanupoperatordown
