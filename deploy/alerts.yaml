# Example rules. A pool's gauges come from whichever worker watches it, and pause while that changes, so each rule
# looks back two minutes and across workers.
groups:
  - name: bootc-rollout
    rules:
      - alert: BootcRolloutHalted
        expr: max by (pool) (max_over_time(bootc_rollout_halted[2m])) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The rollout of {{ $labels.pool }} is halted.
          description: 'See why with: bootc-rollout status {{ $labels.pool }}'

      - alert: BootcNodeFailed
        expr: max by (pool) (max_over_time(bootc_rollout_nodes{state="failed"}[2m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: '{{ $value }} of the nodes in {{ $labels.pool }} failed.'
          description: 'See which with: bootc-rollout status {{ $labels.pool }}'

      - alert: BootcDrainBlocked
        expr: >-
          max by (pool, reason) (max_over_time(
            bootc_rollout_wait_seconds{reason=~"DisruptionBudget|EvictionRefused|PodTerminating"}[2m]
          )) > 1800
        labels: { severity: warning }
        annotations:
          summary: A drain in {{ $labels.pool }} has waited over 30 minutes ({{ $labels.reason }}).
          description: 'The node stays cordoned. See the pod with: bootc-rollout status {{ $labels.pool }}'

      - alert: BootcRolloutStuck
        expr: >-
          max by (pool, reason) (max_over_time(
            bootc_rollout_wait_seconds{
              reason=~"NodesPutOff|BudgetFull|MemberNotReady|ControlPlane|ClusterBudget|Unreadable|Hook|Analysis|Workloads|NodeSuspect|ClusterUnreachable|PlannerFailed|SharedBudget|Aborting|Cleanup|ApiRefused|Revoking|OtherWorkflow"
            }[2m]
          )) > 3600
        labels: { severity: warning }
        annotations:
          summary: The rollout of {{ $labels.pool }} has waited over an hour ({{ $labels.reason }}).
          description: 'See what would clear it with: bootc-rollout status {{ $labels.pool }}'

      - alert: BootcFleetHalted
        expr: max by (fleet) (bootc_rollout_fleet_condition{type="Stalled", reason="RolloutHalted"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: The promotion in fleet {{ $labels.fleet }} is halted.
          description: 'See why with: bootc-rollout status fleet/{{ $labels.fleet }}'

      - alert: BootcRolloutNoWorker
        expr: absent(bootc_rollout_worker_up)
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: No bootc-rollout worker is running.
          description: 'Rollouts stand still, and cordoned nodes stay so. Run: bootc-rollout doctor'
