# For "promtool test rules". There is one sample a minute; "stale" is a series that ends, and "_" a missed scrape.
rule_files: [../../../charts/node-cleanup/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a machine without its Node pages until the Node is back, and is then a warning
    interval: 1m
    input_series:
      - series: node_cleanup_nodes{policy="a", phase="Deleted", reason="MachineReturned"}
        values: _x10 1x10 stale
      - series: node_cleanup_nodes{policy="a", phase="Deleted", reason="MachineAbsent"}
        values: 3x90
      - series: node_cleanup_machines_returned_total{policy="a", reason="MachineReturned"}
        values: 0x9 1x90
    alert_rule_test:
      - {eval_time: 9m, alertname: NodeCleanupMachineReturned, exp_alerts: []}
      - eval_time: 10m
        alertname: NodeCleanupMachineReturned
        exp_alerts:
          - exp_labels: {severity: critical, policy: a, reason: MachineReturned}
            exp_annotations:
              summary: A machine of the policy a runs, but its Node is deleted.
              runbook_url: docs/runbook.md#nodecleanupmachinereturned
      - {eval_time: 15m, alertname: NodeCleanupLiveNodeWasDeleted, exp_alerts: []}
      - {eval_time: 30m, alertname: NodeCleanupMachineReturned, exp_alerts: []}
      - eval_time: 30m
        alertname: NodeCleanupLiveNodeWasDeleted
        exp_alerts:
          - exp_labels: {severity: warning, policy: a, reason: MachineReturned}
            exp_annotations:
              summary: In the last hour, the machine of a deleted Node of the policy a was found running.
              runbook_url: docs/runbook.md#nodecleanuplivenodewasdeleted
      - {eval_time: 80m, alertname: NodeCleanupLiveNodeWasDeleted, exp_alerts: []}

  - name: a Node that is restored between two scrapes is still reported
    interval: 1m
    input_series:
      - series: node_cleanup_machines_returned_total{policy="a", reason="DeletedByOther"}
        values: 0x9 1x20
      - series: node_cleanup_machines_returned_total{policy="a", reason="MachineReturned"}
        values: 0x30
    alert_rule_test:
      - {eval_time: 15m, alertname: NodeCleanupMachineReturned, exp_alerts: []}
      - eval_time: 15m
        alertname: NodeCleanupLiveNodeWasDeleted
        exp_alerts:
          - exp_labels: {severity: warning, policy: a, reason: DeletedByOther}
            exp_annotations:
              summary: In the last hour, the machine of a deleted Node of the policy a was found running.
              runbook_url: docs/runbook.md#nodecleanuplivenodewasdeleted

  - name: a mass failure pages at once, and no other hold does
    interval: 1m
    input_series:
      - series: node_cleanup_holds{policy="a", hold="MassFailure"}
        values: _x5 12x20 stale _x15 12x10 stale
      - series: node_cleanup_holds{policy="blip", hold="MassFailure"}
        values: _x5 3x2 stale
      - series: node_cleanup_holds{policy="b", hold="RateLimited"}
        values: 40x30
    alert_rule_test:
      - {eval_time: 14m, alertname: NodeCleanupMassFailure, exp_alerts: []}
      - eval_time: 15m
        alertname: NodeCleanupMassFailure
        exp_alerts: &massFailure
          - exp_labels: {severity: critical, policy: a}
            exp_annotations:
              summary: Many Nodes failed together, and the policy a holds 12 of them.
              runbook_url: docs/runbook.md#nodecleanupmassfailure
      # The count has started again, and no Node is held.
      - {eval_time: 38m, alertname: NodeCleanupMassFailure, exp_alerts: *massFailure}
      - {eval_time: 95m, alertname: NodeCleanupMassFailure, exp_alerts: []}

  - name: a Node that is kept for a day, and a receiver that stays down
    interval: 1m
    input_series:
      - series: node_cleanup_nodes{policy="a", phase="Watching", reason="MachineStopped"}
        values: 1x1500
      - series: node_cleanup_nodes{policy="overnight", phase="Watching", reason="MachineRunning"}
        values: 1x600 stale
      - series: node_cleanup_policy_condition{policy="a", type="Notifying", reason="NotifyFailed"}
        values: 0x30 stale
    alert_rule_test:
      - {eval_time: 23h, alertname: NodeCleanupNodeStuck, exp_alerts: []}
      - eval_time: 24h
        alertname: NodeCleanupNodeStuck
        exp_alerts:
          - exp_labels: {severity: warning, policy: a, reason: MachineStopped}
            exp_annotations:
              summary: The policy a has kept NotReady Nodes as MachineStopped for a day.
              runbook_url: docs/runbook.md#nodecleanupnodestuck
      - {eval_time: 14m, alertname: NodeCleanupNotifyFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: NodeCleanupNotifyFailing
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: The messages of the policy a do not reach their receiver.
              runbook_url: docs/runbook.md#nodecleanupnotifyfailing

  - name: a blind source raises one alert, and a source with nothing to look at raises none
    interval: 1m
    input_series:
      - series: node_cleanup_policy_condition{policy="a", type="SourcesTrusted", reason="SourceBlind"}
        values: 0x40 stale
      - series: node_cleanup_policy_condition{policy="a", type="Ready", reason="SourceBlind"}
        values: 0x40 stale
      - series: node_cleanup_policy_condition{policy="b", type="SourcesTrusted", reason="Unwitnessed"}
        values: 0x60
      - series: node_cleanup_policy_condition{policy="b", type="Ready", reason="Ready"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 14m, alertname: NodeCleanupSourceBlind, exp_alerts: []}
      - eval_time: 15m
        alertname: NodeCleanupSourceBlind
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: A source of the policy a cannot see a Node that is alive.
              runbook_url: docs/runbook.md#nodecleanupsourceblind
      - {eval_time: 40m, alertname: NodeCleanupPolicyNotReady, exp_alerts: []}
      - {eval_time: 50m, alertname: NodeCleanupSourceBlind, exp_alerts: []}

  - name: a long Unknown alerts, and a short one does not
    interval: 1m
    input_series:
      - series: node_cleanup_nodes{policy="a", phase="Watching", reason="SourceUnknown"}
        values: 1x40
      - series: node_cleanup_nodes{policy="b", phase="Watching", reason="SourceUnknown"}
        values: 1x10 stale
      - series: node_cleanup_nodes{policy="c", phase="Watching", reason="MachineStopped"}
        values: 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: NodeCleanupSourceUnknown, exp_alerts: []}
      - eval_time: 31m
        alertname: NodeCleanupSourceUnknown
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: A source of the policy a cannot tell whether a NotReady Node's machine exists.
              runbook_url: docs/runbook.md#nodecleanupsourceunknown

  - name: a hold is timed across a change of leader, and one that the user chose is not timed
    interval: 1m
    input_series:
      - series: node_cleanup_nodes{policy="a", phase="Held", reason="Storage", pod="first"}
        values: 1x180 stale
      - series: node_cleanup_nodes{policy="a", phase="Held", reason="Storage", pod="second"}
        values: _x183 1x200
      - series: node_cleanup_nodes{policy="b", phase="Held", reason="OptedOut"}
        values: 1x380
      - series: node_cleanup_nodes{policy="c", phase="Held", reason="DryRun"}
        values: 1x380
    alert_rule_test:
      - {eval_time: 5h59m, alertname: NodeCleanupHeldTooLong, exp_alerts: []}
      - eval_time: 6h1m
        alertname: NodeCleanupHeldTooLong
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: The policy a has had dead Nodes on hold for six hours.
              runbook_url: docs/runbook.md#nodecleanupheldtoolong

  - name: a finalizer alerts only when it stays
    interval: 1m
    input_series:
      - series: node_cleanup_nodes{policy="a", phase="Deleted", reason="FinalizerPending"}
        values: 1x40
      - series: node_cleanup_nodes{policy="b", phase="Deleted", reason="FinalizerPending"}
        values: 1x2 stale
    alert_rule_test:
      - {eval_time: 29m, alertname: NodeCleanupFinalizerStuck, exp_alerts: []}
      - eval_time: 31m
        alertname: NodeCleanupFinalizerStuck
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: Another controller's finalizer holds a deleted Node of the policy a.
              runbook_url: docs/runbook.md#nodecleanupfinalizerstuck

  - name: a policy that stays unready alerts, whichever the reason
    interval: 1m
    input_series:
      - series: node_cleanup_policy_condition{policy="a", type="Ready", reason="SourceMisconfigured"}
        values: 0x15 stale
      - series: node_cleanup_policy_condition{policy="a", type="Ready", reason="SurveyFailed"}
        values: _x16 0x30
      - series: node_cleanup_policy_condition{policy="b", type="Ready", reason="SurveyPending"}
        values: 0x1 stale
      - series: node_cleanup_policy_condition{policy="b", type="Ready", reason="Ready"}
        values: _x2 1x40
    alert_rule_test:
      - {eval_time: 29m, alertname: NodeCleanupPolicyNotReady, exp_alerts: []}
      - eval_time: 31m
        alertname: NodeCleanupPolicyNotReady
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: The policy a cannot do its work.
              runbook_url: docs/runbook.md#nodecleanuppolicynotready

  - name: a change of leader is quiet, and a replica that only stands by is not enough
    interval: 1m
    input_series:
      - series: node_cleanup_leading{pod="first"}
        values: 1x10 stale
      - series: node_cleanup_leading{pod="second"}
        values: 0x12 1x17 0x30
    alert_rule_test:
      - {eval_time: 12m, alertname: NodeCleanupOperatorDown, exp_alerts: []}
      - {eval_time: 25m, alertname: NodeCleanupOperatorDown, exp_alerts: []}
      - eval_time: 45m
        alertname: NodeCleanupOperatorDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of node-cleanup leads, or none can be scraped.
              runbook_url: docs/runbook.md#nodecleanupoperatordown

  - name: an operator that was never scraped is down
    interval: 1m
    input_series:
      - series: up{job="other"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 9m, alertname: NodeCleanupOperatorDown, exp_alerts: []}
      - eval_time: 11m
        alertname: NodeCleanupOperatorDown
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: No replica of node-cleanup leads, or none can be scraped.
              runbook_url: docs/runbook.md#nodecleanupoperatordown

  - name: a write that fails for ten minutes fires, and a passing failure does not
    interval: 1m
    input_series:
      - series: node_cleanup_failing_writes{policy="a", write="Delete"}
        values: 1x40
      - series: node_cleanup_failing_writes{policy="b", write="Record"}
        values: 1x2 0x38
      - series: node_cleanup_policy_condition{policy="a", type="Ready", reason="WriteFailed"}
        values: 0x40
    alert_rule_test:
      - {eval_time: 9m, alertname: NodeCleanupWriteFailing, exp_alerts: []}
      - {eval_time: 35m, alertname: NodeCleanupPolicyNotReady, exp_alerts: []}
      - eval_time: 11m
        alertname: NodeCleanupWriteFailing
        exp_alerts:
          - exp_labels: {severity: warning, policy: a, write: Delete}
            exp_annotations:
              summary: The API server keeps refusing the write Delete for the policy a.
              runbook_url: docs/runbook.md#nodecleanupwritefailing

  - name: a pod that stays stranded fires, and one that deleteLocalClaims puts right does not
    interval: 1m
    input_series:
      - series: node_cleanup_stranded_pods{policy="a"}
        values: 2x20 0x20
      - series: node_cleanup_stranded_pods{policy="b"}
        values: 1x6 0x34
    alert_rule_test:
      - {eval_time: 14m, alertname: NodeCleanupPodsStranded, exp_alerts: []}
      - eval_time: 16m
        alertname: NodeCleanupPodsStranded
        exp_alerts:
          - exp_labels: {severity: warning, policy: a}
            exp_annotations:
              summary: Deleted Nodes of the policy a have left pods that cannot start elsewhere (2).
              runbook_url: docs/runbook.md#nodecleanuppodsstranded
      - {eval_time: 27m, alertname: NodeCleanupPodsStranded, exp_alerts: []}
