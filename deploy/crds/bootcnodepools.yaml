# Generated from model/ by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bootcnodepools.node.bootc.dev
spec:
  group: node.bootc.dev
  scope: Cluster
  names:
    kind: BootcNodePool
    listKind: BootcNodePoolList
    singular: bootcnodepool
    plural: bootcnodepools
    shortNames:
      - bnp
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Nodes
          type: integer
          jsonPath: .status.nodeCount
        - name: Updated
          type: integer
          jsonPath: .status.updatedCount
        - name: Updating
          type: integer
          jsonPath: .status.updatingCount
        - name: Degraded
          type: integer
          jsonPath: .status.degradedCount
        - name: Status
          type: string
          jsonPath: .status.conditions[?(@.type=="UpToDate")].reason
        - name: Ready
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - name: Reason
          type: string
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - name: Image
          type: string
          jsonPath: .spec.image.ref
          priority: 1
        - name: Target
          type: string
          jsonPath: .status.targetDigest
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: A set of nodes and the bootc image that they should run.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
            spec:
              description: Which nodes run which image, and how they get there.
              type: object
              properties:
                nodeSelector:
                  description: The nodes of the pool. {} selects every node.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all have these values.
                      type: object
                      additionalProperties:
                        type: string
                        pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    matchExpressions:
                      description: Tests that must all hold.
                      maxItems: 64
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need at least one value; Exists and DoesNotExist take none
                        type: object
                        properties:
                          key:
                            type: string
                            pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            description: The label to test.
                          operator:
                            type: string
                            enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                            description: How to test it.
                          values:
                            description: The values for In and NotIn.
                            maxItems: 10000
                            type: array
                            items:
                              type: string
                              pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                        required:
                          - key
                          - operator
                image:
                  x-kubernetes-validations:
                    - rule: has(self.ref) != has(self.fleet) && has(self.fleet) == has(self.repository)
                      message: needs either ref, or both fleet and repository
                  description: What the nodes should run.
                  type: object
                  properties:
                    ref:
                      description: The image, with its registry, and a tag, a digest or both.
                      type: string
                      minLength: 1
                      maxLength: 1024
                    fleet:
                      description: "In place of ref: the BootcFleet that picks the digest."
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                    repository:
                      description: "With fleet: the registry and path to pull the fleet's digest from."
                      type: string
                      minLength: 1
                      maxLength: 1024
                    updatePolicy:
                      description: 'When the tag moves, Automatic rolls it out; Manual reports it and waits for approve. Default: "Automatic".'
                      type: string
                      enum:
                        - Automatic
                        - Manual
                    requireSignature:
                      description: "Have each host enforce its containers signature policy. Default: false."
                      type: boolean
                pullSecretRef:
                  description: A dockerconfigjson Secret for pulling the image.
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                      description: Name of the Secret.
                    namespace:
                      type: string
                      maxLength: 63
                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                      description: Namespace of the Secret.
                  required:
                    - name
                    - namespace
                disruption:
                  description: How nodes restart.
                  type: object
                  properties:
                    rebootPolicy:
                      description: 'AllowSoftReboot restarts only user space where the host can. Default: "RebootOnly".'
                      type: string
                      enum:
                        - RebootOnly
                        - AllowSoftReboot
                dependsOn:
                  description: Pools that must be up to date first.
                  maxItems: 64
                  type: array
                  items:
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                reboot:
                  description: A rolling reboot.
                  type: object
                  properties:
                    id:
                      type: string
                      maxLength: 128
                      pattern: ^[^\x00-\x1f\x7f]+$
                      description: Any text. A new id reboots each node once, even with no change of image.
                    onlyRequested:
                      description: "Reboot only the nodes that ask for it. Default: false."
                      type: boolean
                    keepImage:
                      description: "Each node keeps the image that it runs, whatever image.ref says. Default: false."
                      type: boolean
                  required:
                    - id
                rollout:
                  description: The pace, order and safeguards of a rollout.
                  type: object
                  properties:
                    maxUnavailable:
                      description: "How many nodes may be out at once: a count, or a percentage rounded up. 0 holds the rollout. Default: 1."
                      minimum: 0
                      maximum: 2147483647
                      pattern: ^(?:0*(?:100|[1-9][0-9]?|0)%|[0-9]+)$
                      x-kubernetes-int-or-string: true
                    countAsUnavailable:
                      description: 'Which nodes that are out for other reasons count against maxUnavailable. Default: ["NotReady"].'
                      maxItems: 2
                      type: array
                      items:
                        type: string
                        enum:
                          - NotReady
                          - Cordoned
                    maxStaging:
                      description: "How many nodes may pull the image at once: a count or a percentage. Default: 50."
                      minimum: 1
                      maximum: 2147483647
                      pattern: ^(?:0*(?:100|[1-9][0-9]?)%|0*[1-9][0-9]*)$
                      x-kubernetes-int-or-string: true
                    paused:
                      description: "Permit no more reboots. Staging goes on. Default: false."
                      type: boolean
                    drainTimeoutSeconds:
                      description: "How long one drain may take. 0 is no limit. Default: 0."
                      type: integer
                      minimum: 0
                      maximum: 1814400
                    stageTimeoutSeconds:
                      description: "How long a node may take to pull and stage the image. Default: 3600."
                      type: integer
                      minimum: 1
                      maximum: 1814400
                    rebootTimeoutSeconds:
                      description: "How long a node may take to reboot and be healthy again. Default: 1800."
                      type: integer
                      minimum: 1
                      maximum: 1814400
                    checkTimeoutSeconds:
                      description: "How long the checks before or after a reboot may take. Default: 600."
                      type: integer
                      minimum: 1
                      maximum: 1814400
                    minReadySeconds:
                      description: "How long a rebooted node must stay healthy to free its slot. Default: 0."
                      type: integer
                      minimum: 0
                      maximum: 1814400
                    haltAfterFailures:
                      description: "Halt when this many nodes have failed on one image: a count, or a percentage rounded up. Default: 2."
                      minimum: 1
                      maximum: 2147483647
                      pattern: ^(?:0*(?:100|[1-9][0-9]?)%|0*[1-9][0-9]*)$
                      x-kubernetes-int-or-string: true
                    failureGraceSeconds:
                      description: How long an updated node, or a workload on one, may be unhealthy before it counts. The default is 120.
                      type: integer
                      minimum: 0
                      maximum: 1814400
                    onFailure:
                      description: 'Whether a halt waits for you or rolls back. Default: "Halt".'
                      type: string
                      enum:
                        - Halt
                        - Rollback
                    order:
                      description: 'Fastest picks nodes whose drains do not compete for a disruption budget. Name goes by name. OrderedReady takes one node at a time, highest ordinal first, while every member is Ready. Default: "Fastest".'
                      type: string
                      enum:
                        - Fastest
                        - Name
                        - OrderedReady
                    topologyKey:
                      description: 'The node label that names zones, which roll one at a time. "" turns that off. Default: "topology.kubernetes.io/zone".'
                      type: string
                      pattern: ^(?:(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                    drain:
                      description: How nodes are drained.
                      type: object
                      properties:
                        force:
                          description: "Evict pods that have no controller. No disruption budget is ever bypassed. Default: true."
                          type: boolean
                        deleteEmptyDirData:
                          description: "Evict pods that have emptyDir volumes, whose data is lost. Default: true."
                          type: boolean
                        waitForVolumeDetachSeconds:
                          description: "The longest wait for the volumes of evicted pods to detach. 0 does not wait. Default: 120."
                          type: integer
                          minimum: 0
                          maximum: 1814400
                        skipPods:
                          description: Label selectors for pods that stay on the node through its reboot.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that must all have these values.
                                type: object
                                additionalProperties:
                                  type: string
                                  pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              matchExpressions:
                                description: Tests that must all hold.
                                maxItems: 64
                                type: array
                                items:
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need at least one value; Exists and DoesNotExist take none
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      description: The label to test.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How to test it.
                                    values:
                                      description: The values for In and NotIn.
                                      maxItems: 10000
                                      type: array
                                      items:
                                        type: string
                                        pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  required:
                                    - key
                                    - operator
                        delaySeconds:
                          description: The wait between the cordon and the first eviction. The default is 0.
                          type: integer
                          minimum: 0
                          maximum: 1814400
                        waitForPods:
                          description: Label selectors for pods that are left to end by themselves, after the cordon and before any eviction.
                          maxItems: 64
                          type: array
                          items:
                            type: object
                            properties:
                              matchLabels:
                                description: Labels that must all have these values.
                                type: object
                                additionalProperties:
                                  type: string
                                  pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              matchExpressions:
                                description: Tests that must all hold.
                                maxItems: 64
                                type: array
                                items:
                                  x-kubernetes-validations:
                                    - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                      message: In and NotIn need at least one value; Exists and DoesNotExist take none
                                  type: object
                                  properties:
                                    key:
                                      type: string
                                      pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                      description: The label to test.
                                    operator:
                                      type: string
                                      enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                      description: How to test it.
                                    values:
                                      description: The values for In and NotIn.
                                      maxItems: 10000
                                      type: array
                                      items:
                                        type: string
                                        pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  required:
                                    - key
                                    - operator
                    batches:
                      description: Roll the pool in these steps.
                      maxItems: 100
                      type: array
                      items:
                        type: object
                        properties:
                          size:
                            description: A count of nodes, or a percentage of the pool. The last batch takes the rest.
                            minimum: 1
                            maximum: 2147483647
                            pattern: ^(?:0*(?:100|[1-9][0-9]?)%|0*[1-9][0-9]*)$
                            x-kubernetes-int-or-string: true
                          soakSeconds:
                            description: "How long to wait after the batch. Default: 0."
                            type: integer
                            minimum: 0
                            maximum: 1814400
                          hooks:
                            description: Hooks for this batch alone, called after the rollout's own.
                            maxItems: 32
                            type: array
                            items:
                              x-kubernetes-validations:
                                - rule: "(has(self.url) ? 1 : 0) + (has(self.urlFrom) ? 1 : 0) + (has(self.job) ? 1 : 0) == 1"
                                  message: a hook needs exactly one of url, urlFrom and job
                                - rule: "!has(self.job) || self.type != 'pre-reboot'"
                                  message: a pre-reboot hook cannot be a Job, because its answer must be less than a minute old
                                - rule: "!has(self.job) || !(has(self.headersFrom) || has(self.expectedStatus))"
                                  message: a Job takes neither headersFrom nor expectedStatus
                                - rule: "!has(self.job) || !has(self.job.onNode) || !self.job.onNode || self.type in ['pre-drain', 'post-reboot', 'release']"
                                  message: onNode is only for pre-drain, post-reboot and release hooks
                                - rule: "has(self.job) || !has(self.timeoutSeconds) || self.timeoutSeconds <= (self.type == 'pre-reboot' ? 30 : 300)"
                                  message: must be at most 300 for a URL, and 30 for a pre-reboot hook
                              type: object
                              properties:
                                type:
                                  type: string
                                  enum:
                                    - pre-batch-rollout
                                    - post-batch-rollout
                                  description: When the hook is called.
                                name:
                                  type: string
                                  maxLength: 128
                                  pattern: ^[^\x00-\x1f\x7f]+$
                                  description: What status and the payload call the hook.
                                url:
                                  description: The URL to call. It is stored in the history, so keep secrets out of it.
                                  type: string
                                  maxLength: 2048
                                  pattern: ^https?:\/\/\S+$
                                urlFrom:
                                  description: A Secret that holds the URL, in place of url.
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: Name of the Secret.
                                    namespace:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: Namespace of the Secret.
                                    key:
                                      type: string
                                      minLength: 1
                                      maxLength: 253
                                      description: The key that holds the URL.
                                  required:
                                    - name
                                    - namespace
                                    - key
                                job:
                                  description: A Job to run, in place of url. The hook passes when the Job is complete.
                                  type: object
                                  properties:
                                    namespace:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: Namespace of the CronJob, and of its Jobs.
                                    cronJob:
                                      type: string
                                      maxLength: 52
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: A suspended CronJob, whose jobTemplate is run.
                                    onNode:
                                      description: "Run it on the node that the hook is about, although that is cordoned. Default: false."
                                      type: boolean
                                  required:
                                    - namespace
                                    - cronJob
                                headersFrom:
                                  description: A Secret whose every key becomes a request header.
                                  type: object
                                  properties:
                                    name:
                                      type: string
                                      maxLength: 253
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: Name of the Secret.
                                    namespace:
                                      type: string
                                      maxLength: 63
                                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                      description: Namespace of the Secret.
                                  required:
                                    - name
                                    - namespace
                                method:
                                  description: 'The HTTP method. The body is sent with each. Default: "POST".'
                                  type: string
                                  enum:
                                    - GET
                                    - POST
                                    - PUT
                                expectedStatus:
                                  description: The statuses that pass. Unset accepts any 2xx.
                                  minItems: 1
                                  maxItems: 64
                                  type: array
                                  items:
                                    type: integer
                                    minimum: 200
                                    maximum: 599
                                metadata:
                                  description: Text that is passed on in the payload.
                                  type: object
                                  additionalProperties:
                                    type: string
                                timeoutSeconds:
                                  description: How long one call may take. The default is 10, or 3600 for a Job.
                                  type: integer
                                  minimum: 1
                                  maximum: 1814400
                                onFailure:
                                  description: 'Retry holds the rollout and calls again until the hook passes. Halt halts the rollout. Default: "Retry".'
                                  type: string
                                  enum:
                                    - Retry
                                    - Halt
                              required:
                                - type
                                - name
                    batchPartition:
                      description: The last batch that may run unapproved, counted from 0.
                      type: integer
                      minimum: 0
                      maximum: 2147483647
                    hooks:
                      description: Webhooks to call or Jobs to run, in order.
                      maxItems: 32
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: "(has(self.url) ? 1 : 0) + (has(self.urlFrom) ? 1 : 0) + (has(self.job) ? 1 : 0) == 1"
                            message: a hook needs exactly one of url, urlFrom and job
                          - rule: "!has(self.job) || self.type != 'pre-reboot'"
                            message: a pre-reboot hook cannot be a Job, because its answer must be less than a minute old
                          - rule: "!has(self.job) || !(has(self.headersFrom) || has(self.expectedStatus))"
                            message: a Job takes neither headersFrom nor expectedStatus
                          - rule: "!has(self.job) || !has(self.job.onNode) || !self.job.onNode || self.type in ['pre-drain', 'post-reboot', 'release']"
                            message: onNode is only for pre-drain, post-reboot and release hooks
                          - rule: "has(self.job) || !has(self.timeoutSeconds) || self.timeoutSeconds <= (self.type == 'pre-reboot' ? 30 : 300)"
                            message: must be at most 300 for a URL, and 30 for a pre-reboot hook
                        type: object
                        properties:
                          type:
                            type: string
                            enum:
                              - initialize-rollout
                              - pre-batch-rollout
                              - post-batch-rollout
                              - finalize-rollout
                              - pre-drain
                              - pre-reboot
                              - post-reboot
                              - release
                              - event
                            description: When the hook is called.
                          name:
                            type: string
                            maxLength: 128
                            pattern: ^[^\x00-\x1f\x7f]+$
                            description: What status and the payload call the hook.
                          url:
                            description: The URL to call. It is stored in the history, so keep secrets out of it.
                            type: string
                            maxLength: 2048
                            pattern: ^https?:\/\/\S+$
                          urlFrom:
                            description: A Secret that holds the URL, in place of url.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Name of the Secret.
                              namespace:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Namespace of the Secret.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key that holds the URL.
                            required:
                              - name
                              - namespace
                              - key
                          job:
                            description: A Job to run, in place of url. The hook passes when the Job is complete.
                            type: object
                            properties:
                              namespace:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Namespace of the CronJob, and of its Jobs.
                              cronJob:
                                type: string
                                maxLength: 52
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: A suspended CronJob, whose jobTemplate is run.
                              onNode:
                                description: "Run it on the node that the hook is about, although that is cordoned. Default: false."
                                type: boolean
                            required:
                              - namespace
                              - cronJob
                          headersFrom:
                            description: A Secret whose every key becomes a request header.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Name of the Secret.
                              namespace:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Namespace of the Secret.
                            required:
                              - name
                              - namespace
                          method:
                            description: 'The HTTP method. The body is sent with each. Default: "POST".'
                            type: string
                            enum:
                              - GET
                              - POST
                              - PUT
                          expectedStatus:
                            description: The statuses that pass. Unset accepts any 2xx.
                            minItems: 1
                            maxItems: 64
                            type: array
                            items:
                              type: integer
                              minimum: 200
                              maximum: 599
                          metadata:
                            description: Text that is passed on in the payload.
                            type: object
                            additionalProperties:
                              type: string
                          timeoutSeconds:
                            description: How long one call may take. The default is 10, or 3600 for a Job.
                            type: integer
                            minimum: 1
                            maximum: 1814400
                          onFailure:
                            description: 'Retry holds the rollout and calls again until the hook passes. Halt halts the rollout. Default: "Retry".'
                            type: string
                            enum:
                              - Retry
                              - Halt
                        required:
                          - type
                          - name
                    windows:
                      description: When nodes may reboot. With none, they always may.
                      maxItems: 64
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: has(self.start) != has(self.cron)
                            message: a window needs exactly one of start and cron
                        type: object
                        properties:
                          start:
                            description: 'When the window opens: "23:00" for every day; "Sat 23:00" or "Mon-Wed,Friday 21:00" for every week.'
                            type: string
                            pattern: "^(?:([A-Za-z]{3,9}(?: *[-–] *[A-Za-z]{3,9})?(?: *, *[A-Za-z]{3,9}(?: *[-–] *[A-Za-z]{3,9})?)*) +)?([01]?[0-9]|2[0-3]):([0-5][0-9])$"
                          cron:
                            description: 'When the window opens, in place of start: "30 3 * * 2#2" is 03:30 on the second Tuesday of the month.'
                            type: string
                            maxLength: 200
                            pattern: "^[0-5]?[0-9](?: +[-0-9A-Za-z*,/#]+){4}$"
                          length:
                            type: string
                            pattern: ^(?:0|(?:(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h))+)$
                            description: "How long it stays open, such as 4h or 1h30m: under 24h for a start with no days, else under 168h."
                          timeZone:
                            description: 'The IANA time zone of start or cron. Default: "UTC".'
                            type: string
                        required:
                          - length
                    freezes:
                      description: When no node may reboot, even inside a window.
                      maxItems: 64
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: self.from < self.to
                            message: a freeze must end after it begins
                        type: object
                        properties:
                          from:
                            type: string
                            format: date-time
                            description: When the freeze begins, such as 2027-12-20T00:00:00Z.
                          to:
                            type: string
                            format: date-time
                            description: When it ends.
                          reason:
                            description: What status says about it, such as "year end".
                            type: string
                            maxLength: 128
                            pattern: ^[^\x00-\x1f\x7f]+$
                        required:
                          - from
                          - to
                    gates:
                      description: Named holds, each lifted by clearGate.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        maxLength: 128
                        pattern: ^[^\x00-\x1f\x7f]+$
                    blockingPods:
                      description: Label selectors for pods whose node must wait for them to end.
                      maxItems: 64
                      type: array
                      items:
                        type: object
                        properties:
                          matchLabels:
                            description: Labels that must all have these values.
                            type: object
                            additionalProperties:
                              type: string
                              pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                          matchExpressions:
                            description: Tests that must all hold.
                            maxItems: 64
                            type: array
                            items:
                              x-kubernetes-validations:
                                - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  message: In and NotIn need at least one value; Exists and DoesNotExist take none
                              type: object
                              properties:
                                key:
                                  type: string
                                  pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  description: The label to test.
                                operator:
                                  type: string
                                  enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                  description: How to test it.
                                values:
                                  description: The values for In and NotIn.
                                  maxItems: 10000
                                  type: array
                                  items:
                                    type: string
                                    pattern: ^(?:[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              required:
                                - key
                                - operator
                    beforeRebootChecks:
                      description: Node annotations that must become "true" before the drain.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    afterRebootChecks:
                      description: Node annotations that must become "true" after the reboot.
                      maxItems: 64
                      type: array
                      items:
                        type: string
                        pattern: ^(?:[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/)?[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                    annotationPrefix:
                      description: 'Goes before the node keys before-reboot, after-reboot, reboot-paused and reboot-needed. Default: "bootc.dev/".'
                      type: string
                      maxLength: 254
                      pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*\/$
                    analysis:
                      description: Prometheus queries, read during each soak and after each batch. A value out of bounds halts.
                      maxItems: 64
                      type: array
                      items:
                        x-kubernetes-validations:
                          - rule: "has(self.min) && has(self.max) ? self.min <= self.max : has(self.min) || has(self.max)"
                            message: a query needs min, max or both, and min must not be above max
                        type: object
                        properties:
                          name:
                            type: string
                            maxLength: 128
                            pattern: ^[^\x00-\x1f\x7f]+$
                            description: What status calls the query.
                          address:
                            type: string
                            maxLength: 2048
                            pattern: ^https?:\/\/\S+$
                            description: The base URL of Prometheus.
                          query:
                            type: string
                            minLength: 1
                            maxLength: 8192
                            description: PromQL. Inside double quotes, {{updatedNodes}} and {{pendingNodes}} match the names of those nodes.
                          min:
                            description: The lowest value that passes.
                            type: number
                          max:
                            description: The highest value that passes.
                            type: number
                          intervalSeconds:
                            description: "The time between readings. Default: 30."
                            type: integer
                            minimum: 1
                            maximum: 1814400
                          headersFrom:
                            description: A Secret whose every key becomes a request header.
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Name of the Secret.
                              namespace:
                                type: string
                                maxLength: 63
                                pattern: ^[a-z0-9](?:[-a-z0-9]*[a-z0-9])?(?:\.[a-z0-9](?:[-a-z0-9]*[a-z0-9])?)*$
                                description: Namespace of the Secret.
                            required:
                              - name
                              - namespace
                        required:
                          - name
                          - address
                          - query
                    startupTaint:
                      description: "Update new nodes that carry the startup taint at once, then lift it. Default: false."
                      type: boolean
                    rebootOnRequest:
                      description: "Between rollouts, the controller reboots nodes that ask for it. Default: false."
                      type: boolean
              required:
                - nodeSelector
                - image
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                  minimum: 0
                targetDigest:
                  description: The digest that the nodes should run.
                  type: string
                deployedDigest:
                  description: The last digest that ran on every node.
                  type: string
                updateAvailable:
                  description: Whether targetDigest differs from deployedDigest.
                  type: boolean
                nextTagResolutionTime:
                  description: "When the tag is next looked up. Set only during a rollout: an idle pool looks it up too, but writes nothing."
                  type: string
                  format: date-time
                nodeCount:
                  description: Nodes in the pool.
                  type: integer
                  minimum: 0
                updatedCount:
                  description: Nodes that run the target.
                  type: integer
                  minimum: 0
                updatingCount:
                  description: Nodes that are staging, staged or rebooting.
                  type: integer
                  minimum: 0
                degradedCount:
                  description: Nodes that are degraded.
                  type: integer
                  minimum: 0
                conditions:
                  description: UpToDate, Degraded, Ready, Reconciling and Stalled.
                  type: array
                  items:
                    type: object
                    properties:
                      type:
                        type: string
                        description: What the condition is about.
                      status:
                        type: string
                        enum:
                          - "True"
                          - "False"
                          - Unknown
                        description: Whether it holds.
                      reason:
                        description: Why, as a code.
                        type: string
                      message:
                        description: Why, as a sentence.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that it describes.
                        type: integer
                      lastTransitionTime:
                        description: When the status last changed.
                        type: string
                        format: date-time
                    required:
                      - type
                      - status
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys:
                    - type
                promotion:
                  description: The promote request that this status answers.
                  type: object
                  properties:
                    fleet:
                      type: string
                      description: The fleet that the pool followed.
                    requestUid:
                      type: string
                      description: The UID of the promote request.
                    digest:
                      type: string
                      description: The digest that it named.
                    stageOnly:
                      type: boolean
                      description: Whether nodes may only pull it.
                    bootedCount:
                      type: integer
                      minimum: 0
                      description: Nodes that run it, skipped ones aside.
                    unhealthy:
                      description: Set if haltAfterFailures of those, or all, are NotReady after their rollout.
                      type: string
                  required:
                    - fleet
                    - requestUid
                    - digest
                    - stageOnly
                    - bootedCount
                rollout:
                  description: The latest rollout as `status -o json` shows it, with its waits and nodes. Long lists are cut short.
                  type: object
                  properties:
                    observedAt:
                      type: string
                      format: date-time
                      description: When the controller last changed this copy.
                    rolloutId:
                      type: string
                      description: The run ID of the rollout's first run.
                    phase:
                      type: string
                      description: Such as Rolling, Waiting, Halted or Succeeded.
                  required:
                    - observedAt
                    - rolloutId
                    - phase
                  x-kubernetes-preserve-unknown-fields: true
                memory:
                  description: What the controller remembers between rollouts. Do not edit it.
                  type: object
                  properties:
                    promotion:
                      description: The last promote request that was accepted.
                      type: object
                      properties:
                        fleet:
                          type: string
                          description: The fleet that the pool followed.
                        requestUid:
                          type: string
                          description: The UID of the promote request.
                        digest:
                          type: string
                          description: The digest that it named.
                        stageOnly:
                          type: boolean
                          description: Whether nodes may only pull it.
                      required:
                        - fleet
                        - requestUid
                        - digest
                        - stageOnly
                    generation:
                      description: The last generation of the spec that was acted on.
                      type: integer
                      minimum: 0
                    seenUntil:
                      description: Rollouts that had ended by this time, on Temporal's clock, are accounted for.
                      type: string
                      format: date-time
                    resolved:
                      description: The last lookup that worked.
                      type: object
                      properties:
                        ref:
                          type: string
                          description: The reference that was looked up.
                        image:
                          type: object
                          properties:
                            repository:
                              type: string
                              description: The registry and path.
                            digest:
                              type: string
                              description: The digest of the index, or of the only manifest.
                            architectures:
                              description: The digest for each architecture.
                              type: object
                              additionalProperties:
                                type: string
                            manifests:
                              description: Every manifest of each architecture that has a variant, or more than one manifest.
                              type: array
                              items:
                                type: object
                                properties:
                                  architecture:
                                    type: string
                                    description: Such as amd64.
                                  variant:
                                    type: string
                                    description: Such as v2, or default.
                                  digest:
                                    type: string
                                    description: The digest of the manifest.
                                required:
                                  - architecture
                                  - variant
                                  - digest
                          required:
                            - repository
                            - digest
                          description: What it named.
                        moved:
                          type: boolean
                          description: Whether the tag moved here, rather than the spec.
                      required:
                        - ref
                        - image
                        - moved
                    lookupProblem:
                      description: Why the last lookup failed.
                      type: string
                    approvedImages:
                      description: The last images that went through a whole rollout, newest first.
                      type: array
                      items:
                        type: object
                        properties:
                          repository:
                            type: string
                            description: The registry and path.
                          digest:
                            type: string
                            description: The digest of the index, or of the only manifest.
                          architectures:
                            description: The digest for each architecture.
                            type: object
                            additionalProperties:
                              type: string
                          manifests:
                            description: Every manifest of each architecture that has a variant, or more than one manifest.
                            type: array
                            items:
                              type: object
                              properties:
                                architecture:
                                  type: string
                                  description: Such as amd64.
                                variant:
                                  type: string
                                  description: Such as v2, or default.
                                digest:
                                  type: string
                                  description: The digest of the manifest.
                              required:
                                - architecture
                                - variant
                                - digest
                        required:
                          - repository
                          - digest
                    clearedDigest:
                      description: An image that was approved while nodes caught up, until its rollout begins.
                      type: string
                    rejectedDigests:
                      description: Images that were rolled back.
                      type: array
                      items:
                        type: string
                    skippedNodes:
                      description: Nodes that were skipped, or rolled back by hand.
                      type: array
                      items:
                        type: object
                        properties:
                          name:
                            type: string
                            description: The name of the Node.
                          uid:
                            type: string
                            description: Its UID.
                        required:
                          - name
                          - uid
                    abortedGeneration:
                      description: No rollout starts while the spec has this generation.
                      type: integer
                      minimum: 0
                    pause:
                      description: A pause that was in force when the last rollout ended. The next one starts with it.
                      type: object
                      properties:
                        by:
                          description: Who paused.
                          type: string
                        reason:
                          description: Why.
                          type: string
                        fleet:
                          description: Whose hub, if one did.
                          type: string
                    rebootId:
                      description: The last spec.reboot.id that was carried out.
                      type: string
                    rebootIdUnderWay:
                      description: The spec.reboot.id that was last handed to a rollout, until it is carried out.
                      type: string
                    retryRequests:
                      description: The UIDs of the last retry requests that were carried out.
                      type: array
                      items:
                        type: string
                    nodesAtRest:
                      description: Whether each node was left running the image that it was asked to.
                      type: boolean
                    refusal:
                      description: Why the workflow turned the spec down.
                      type: object
                      properties:
                        message:
                          type: string
                          description: The workflow's words.
                        retryAt:
                          type: string
                          format: date-time
                          description: When to try again.
                      required:
                        - message
                        - retryAt
              description: How far the pool has got. The controller writes it.
              default:
                observedGeneration: 0
