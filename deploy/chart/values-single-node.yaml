# For a cluster of one node. Its pool also needs drain.skipPods: see docs/deployment.md.
worker: &onTheOnlyNode
  replicas: 1
  tolerations:
    - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
    # A pod that is lost while the node is cordoned has nowhere else to go.
    - { key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule }
controller: *onTheOnlyNode
