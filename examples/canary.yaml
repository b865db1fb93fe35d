# yaml-language-server: $schema=../deploy/pool.schema.json
# One node first, compared with the rest for ten minutes. The later batches each wait for `bootc-rollout approve`.
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: web
spec:
  nodeSelector:
    matchLabels: { role: web }
  image:
    ref: quay.io/acme/os:stable
  rollout:
    maxUnavailable: 10%
    minReadySeconds: 60
    onFailure: Rollback
    batches:
      - { size: 1, soakSeconds: 600 }
      - { size: 25%, soakSeconds: 600 }
      - {}
    batchPartition: 0
    analysis:
      - name: extra-errors
        address: http://prometheus.monitoring:9090
        # After the last batch no node is pending, and no data would hold the rollout: hence the `or`.
        query: >-
          avg(node:http_errors:ratio5m{node=~"{{updatedNodes}}"})
          - (avg(node:http_errors:ratio5m{node=~"{{pendingNodes}}"}) or vector(0))
        max: 0.01
