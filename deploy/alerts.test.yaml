# Run by .ci/check-alerts.
rule_files: [alerts.yaml]
tests:
  - name: a halt fires once although its series moves to another worker, and ends with the halt
    interval: 1m
    input_series:
      - { series: 'bootc_rollout_halted{pool="workers",pod="a"}', values: 1 1 1 stale }
      - { series: 'bootc_rollout_halted{pool="workers",pod="b"}', values: _x4 1x5 0x10 }
      - { series: 'bootc_rollout_halted{pool="storage",pod="a"}', values: 0x20 }
    alert_rule_test:
      - { alertname: BootcRolloutHalted, eval_time: 4m }
      - alertname: BootcRolloutHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { pool: workers, severity: critical }
            exp_annotations:
              summary: The rollout of workers is halted.
              description: 'See why with: bootc-rollout status workers'
      - { alertname: BootcRolloutHalted, eval_time: 13m }

  - name: failed nodes fire, unless they soon recover
    interval: 1m
    input_series:
      - { series: 'bootc_rollout_nodes{pool="workers",state="failed"}', values: 2x15 }
      - { series: 'bootc_rollout_nodes{pool="workers",state="done"}', values: 7x15 }
      - { series: 'bootc_rollout_nodes{pool="storage",state="failed"}', values: 1x3 0x12 }
    alert_rule_test:
      - alertname: BootcNodeFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: { pool: workers, severity: warning }
            exp_annotations:
              summary: 2 of the nodes in workers failed.
              description: 'See which with: bootc-rollout status workers'

  - name: long waits fire, but not those that someone chose
    interval: 1m
    input_series:
      - { series: 'bootc_rollout_wait_seconds{pool="workers",reason="DisruptionBudget"}', values: 0+60x70 }
      - { series: 'bootc_rollout_wait_seconds{pool="storage",reason="NodesPutOff"}', values: 0+60x70 }
      - { series: 'bootc_rollout_wait_seconds{pool="gpu",reason="ApiRefused"}', values: 0+60x70 }
      - { series: 'bootc_rollout_wait_seconds{pool="edge",reason="Window"}', values: 0+60x70 }
    alert_rule_test:
      - { alertname: BootcDrainBlocked, eval_time: 29m }
      - alertname: BootcDrainBlocked
        eval_time: 31m
        exp_alerts:
          - exp_labels: { pool: workers, reason: DisruptionBudget, severity: warning }
            exp_annotations:
              summary: A drain in workers has waited over 30 minutes (DisruptionBudget).
              description: 'The node stays cordoned. See the pod with: bootc-rollout status workers'
      - { alertname: BootcRolloutStuck, eval_time: 59m }
      - alertname: BootcRolloutStuck
        eval_time: 61m
        exp_alerts:
          - exp_labels: { pool: storage, reason: NodesPutOff, severity: warning }
            exp_annotations:
              summary: The rollout of storage has waited over an hour (NodesPutOff).
              description: 'See what would clear it with: bootc-rollout status storage'
          - exp_labels: { pool: gpu, reason: ApiRefused, severity: warning }
            exp_annotations:
              summary: The rollout of gpu has waited over an hour (ApiRefused).
              description: 'See what would clear it with: bootc-rollout status gpu'

  - name: losing the last worker fires, and losing one of two does not
    interval: 1m
    input_series:
      - { series: 'bootc_rollout_worker_up{pod="a"}', values: 1 stale }
      - { series: 'bootc_rollout_worker_up{pod="b"}', values: 1x15 stale }
    alert_rule_test:
      - { alertname: BootcRolloutNoWorker, eval_time: 15m }
      - alertname: BootcRolloutNoWorker
        eval_time: 27m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No bootc-rollout worker is running.
              description: 'Rollouts stand still, and cordoned nodes stay so. Run: bootc-rollout doctor'

  - name: a fleet that is halted fires, and one that was rolled back does not
    interval: 1m
    input_series:
      - { series: 'bootc_rollout_fleet_condition{fleet="os", type="Stalled", reason="RolloutHalted"}', values: 1x10 }
      - { series: 'bootc_rollout_fleet_condition{fleet="edge", type="Stalled", reason="RolledBack"}', values: 1x10 }
    alert_rule_test:
      - { alertname: BootcFleetHalted, eval_time: 4m }
      - alertname: BootcFleetHalted
        eval_time: 6m
        exp_alerts:
          - exp_labels: { fleet: os, severity: critical }
            exp_annotations:
              summary: The promotion in fleet os is halted.
              description: 'See why with: bootc-rollout status fleet/os'
