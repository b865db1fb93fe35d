# Nodes with NVIDIA GPUs. A node is cordoned, and its Jobs run to their end. After the reboot it must pass DCGM's long
# diagnostic before it takes work again. One that fails stays cordoned, and halts the rollout. Once it is mended,
# `bootc-rollout retry` runs the diagnostic again, and `bootc-rollout resume` goes on.
#
# Set the chart's `hookNamespaces: [gpu-hooks]`, the pool's selector and image, the number of GPUs in a node, and a DCGM
# image that suits your driver. Add `runtimeClassName` if NVIDIA's runtime is not the default.
#
# The pool was run on simulated nodes, with stand-ins for DCGM's programs. No GPU was used, and DCGM was not run.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata: { name: gpu-hooks }

  - apiVersion: batch/v1
    kind: CronJob
    metadata: { name: burn-in, namespace: gpu-hooks }
    spec:
      suspend: true
      schedule: '@yearly'
      jobTemplate:
        spec:
          # A GPU that passes at the second try is not healthy.
          backoffLimit: 0
          template:
            spec:
              restartPolicy: Never
              automountServiceAccountToken: false
              containers:
                - name: diagnose
                  image: nvcr.io/nvidia/cloud-native/dcgm:3.3.9-1-ubuntu22.04
                  command: [sh, -ec, 'nv-hostengine; dcgmi diag -r 3']
                  securityContext:
                    capabilities: { add: [SYS_ADMIN] }
                  resources:
                    # All of them. If the new image finds fewer, the pod stays Pending and the hook times out.
                    limits: { nvidia.com/gpu: 8 }

  - apiVersion: node.bootc.dev/v1alpha1
    kind: BootcNodePool
    metadata: { name: gpu }
    spec:
      nodeSelector:
        matchLabels: { role: gpu }
      image:
        ref: quay.io/acme/os:stable
      rollout:
        maxUnavailable: 1
        haltAfterFailures: 1
        # After two days the node is uncordoned and put off. Its Jobs are never evicted.
        drainTimeoutSeconds: 172800
        drain:
          # Every pod of a Job has this label. Add the labels of other kinds of training run.
          waitForPods:
            - matchExpressions: [{ key: batch.kubernetes.io/job-name, operator: Exists }]
        hooks:
          - type: post-reboot
            name: burn-in
            job: { namespace: gpu-hooks, cronJob: burn-in, onNode: true }
            timeoutSeconds: 7200
            onFailure: Halt
