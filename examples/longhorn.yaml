# Nodes with Longhorn replicas. No node is drained while a volume is degraded or faulted, so the replicas on one node
# are rebuilt before the next goes. The Job's log names the volumes that it waits for.
#
# Set the chart's `hookNamespaces: [longhorn-hooks]`, the pool's selector and image, and a kubectl image that suits your
# cluster. Keep Longhorn's `node-drain-policy` at `block-if-contains-last-replica`: only that protects a detached
# volume, whose health is unknown. Set its `replica-replenishment-wait-interval` (600 s by default) above the time that
# a node is out, so that it reuses the node's replicas.
#
# The script was run against a real API server with Volumes that a test wrote, and the pool on simulated nodes. Longhorn
# and the kubectl image were not run.
apiVersion: v1
kind: List
items:
  # Not longhorn-system, where the worker could then act as Longhorn.
  - apiVersion: v1
    kind: Namespace
    metadata: { name: longhorn-hooks }

  - apiVersion: v1
    kind: ServiceAccount
    metadata: { name: volumes-healthy, namespace: longhorn-hooks }

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: { name: longhorn-volumes-healthy }
    rules:
      - { apiGroups: [longhorn.io], resources: [volumes], verbs: [list] }
      - { apiGroups: [''], resources: [nodes], verbs: [get] }

  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: { name: longhorn-volumes-healthy }
    roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: longhorn-volumes-healthy }
    subjects:
      - { kind: ServiceAccount, name: volumes-healthy, namespace: longhorn-hooks }

  - apiVersion: batch/v1
    kind: CronJob
    metadata: { name: volumes-healthy, namespace: longhorn-hooks }
    spec:
      suspend: true
      schedule: '@yearly'
      jobTemplate:
        spec:
          template:
            spec:
              restartPolicy: Never
              serviceAccountName: volumes-healthy
              securityContext: { runAsNonRoot: true, runAsUser: 65534 }
              containers:
                - name: wait
                  image: docker.io/alpine/k8s:1.34.1
                  command:
                    - sh
                    - -ec
                    - |
                      # A failed node that is rolled back is still out, and its replicas cannot be rebuilt until then.
                      managers=$(kubectl get node "$BOOTC_ROLLOUT_NODE" --show-managed-fields \
                        -o jsonpath='{.metadata.managedFields[*].manager}')
                      case "$managers" in *bootc-rollout/cordon*) exit 0 ;; esac

                      while true; do
                        unhealthy=$(kubectl get volumes.longhorn.io --all-namespaces -o jsonpath="$UNHEALTHY")
                        [ -n "$unhealthy" ] || exit 0
                        echo "Waiting for $unhealthy"
                        sleep 5
                      done
                  env:
                    - name: UNHEALTHY
                      value: >-
                        {range .items[?(@.status.robustness=="degraded")]}{.metadata.name} (degraded) {end}{range
                        .items[?(@.status.robustness=="faulted")]}{.metadata.name} (faulted) {end}

  - apiVersion: node.bootc.dev/v1alpha1
    kind: BootcNodePool
    metadata: { name: longhorn }
    spec:
      nodeSelector:
        matchLabels: { role: longhorn }
      image:
        ref: quay.io/acme/os:stable
      rollout:
        maxUnavailable: 1
        haltAfterFailures: 1
        hooks:
          # Not post-reboot: the node is still cordoned then, and by default Longhorn puts no replica on such a node.
          - type: pre-drain
            name: volumes-healthy
            job: { namespace: longhorn-hooks, cronJob: volumes-healthy }
            timeoutSeconds: 21600
