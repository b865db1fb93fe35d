# yaml-language-server: $schema=../deploy/pool.schema.json
# The control plane, then storage, then every other node.
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: control-plane
spec:
  nodeSelector:
    matchExpressions:
      - { key: node-role.kubernetes.io/control-plane, operator: Exists }
  image:
    ref: quay.io/acme/os:stable
  rollout:
    haltAfterFailures: 1
---
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: storage
spec:
  nodeSelector:
    matchLabels: { role: storage }
  image:
    ref: quay.io/acme/os:stable
  dependsOn: [control-plane]
  rollout:
    order: OrderedReady
    beforeRebootChecks: [example.com/ceph-ok]
    afterRebootChecks: [example.com/ceph-recovered]
    blockingPods:
      - matchLabels: { job: backup }
---
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: workers
spec:
  nodeSelector:
    matchExpressions:
      - { key: node-role.kubernetes.io/control-plane, operator: DoesNotExist }
      - { key: role, operator: NotIn, values: [storage] }
  image:
    ref: quay.io/acme/os:stable
  dependsOn: [storage]
  rollout:
    maxUnavailable: 25%
