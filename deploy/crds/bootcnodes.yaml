# Generated from model/ by `npm run generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: bootcnodes.node.bootc.dev
spec:
  group: node.bootc.dev
  scope: Cluster
  names:
    kind: BootcNode
    listKind: BootcNodeList
    singular: bootcnode
    plural: bootcnodes
    shortNames:
      - bn
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Pool
          type: string
          jsonPath: .metadata.labels.bootc\.dev/pool
        - name: Version
          type: string
          jsonPath: .status.booted.version
        - name: Desired
          type: string
          jsonPath: .spec.desiredImageState
        - name: Activity
          type: string
          jsonPath: .status.conditions[?(@.type=="Idle")].reason
        - name: Degraded
          type: string
          jsonPath: .status.conditions[?(@.type=="Degraded")].status
        - name: Booted
          type: string
          jsonPath: .status.booted.imageDigest
          priority: 1
        - name: Image
          type: string
          jsonPath: .spec.desiredImage
          priority: 1
        - name: Age
          type: date
          jsonPath: .metadata.creationTimestamp
      schema:
        openAPIV3Schema:
          type: object
          description: The bootc host behind the Node of the same name.
          required:
            - spec
          properties:
            apiVersion:
              type: string
            kind:
              type: string
            metadata:
              type: object
            spec:
              type: object
              properties:
                desiredImage:
                  type: string
                  minLength: 1
                  description: The image to run, as repository@digest.
                desiredImageState:
                  type: string
                  enum:
                    - Staged
                    - Booted
                  description: Staged pulls the image. Booted permits one reboot.
                pullSecretRef:
                  description: A dockerconfigjson Secret for the pull.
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
                pullSecretHash:
                  description: Changes with the Secret, so that the daemon reads it again.
                  type: string
                rebootPolicy:
                  description: Whether a soft reboot will do.
                  type: string
                  enum:
                    - RebootOnly
                    - AllowSoftReboot
                requireSignature:
                  description: Enforce the host's containers signature policy.
                  type: boolean
                rebootId:
                  description: While it differs from status.rebootId, Booted reboots even a host that runs the desired image.
                  type: string
              required:
                - desiredImage
                - desiredImageState
              description: What the host should run. Rollouts write it.
            status:
              type: object
              properties:
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  type: integer
                booted:
                  description: The running image.
                  type: object
                  properties:
                    image:
                      type: string
                      description: The reference that bootc was given.
                    imageDigest:
                      type: string
                      description: The digest of the manifest for this host's architecture.
                    version:
                      description: The version label of the image.
                      type: string
                    timestamp:
                      description: When the image was built.
                      type: string
                      format: date-time
                    architecture:
                      description: Such as amd64.
                      type: string
                    softRebootCapable:
                      description: Whether a soft reboot can apply it.
                      type: boolean
                    incompatible:
                      description: Whether it has local changes that bootc cannot manage.
                      type: boolean
                    downloadOnly:
                      description: Whether a reboot that nobody permitted leaves it unapplied.
                      type: boolean
                  required:
                    - image
                    - imageDigest
                staged:
                  description: The image that is ready for the next boot.
                  type: object
                  properties:
                    image:
                      type: string
                      description: The reference that bootc was given.
                    imageDigest:
                      type: string
                      description: The digest of the manifest for this host's architecture.
                    version:
                      description: The version label of the image.
                      type: string
                    timestamp:
                      description: When the image was built.
                      type: string
                      format: date-time
                    architecture:
                      description: Such as amd64.
                      type: string
                    softRebootCapable:
                      description: Whether a soft reboot can apply it.
                      type: boolean
                    incompatible:
                      description: Whether it has local changes that bootc cannot manage.
                      type: boolean
                    downloadOnly:
                      description: Whether a reboot that nobody permitted leaves it unapplied.
                      type: boolean
                  required:
                    - image
                    - imageDigest
                rollback:
                  description: The previous image.
                  type: object
                  properties:
                    image:
                      type: string
                      description: The reference that bootc was given.
                    imageDigest:
                      type: string
                      description: The digest of the manifest for this host's architecture.
                    version:
                      description: The version label of the image.
                      type: string
                    timestamp:
                      description: When the image was built.
                      type: string
                      format: date-time
                    architecture:
                      description: Such as amd64.
                      type: string
                    softRebootCapable:
                      description: Whether a soft reboot can apply it.
                      type: boolean
                    incompatible:
                      description: Whether it has local changes that bootc cannot manage.
                      type: boolean
                    downloadOnly:
                      description: Whether a reboot that nobody permitted leaves it unapplied.
                      type: boolean
                  required:
                    - image
                    - imageDigest
                conditions:
                  description: Idle and Degraded.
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
                bootId:
                  description: The kernel's boot ID when the report was made.
                  type: string
                rebootId:
                  description: The last spec.rebootId for which the host has rebooted.
                  type: string
                rebootRequired:
                  description: The host asks for a reboot, and not for a staged image.
                  type: boolean
                bootcVersion:
                  description: The version of bootc on the host.
                  type: string
                backend:
                  description: bootc's storage backend.
                  type: string
                  enum:
                    - ostree
                    - composefs
                download:
                  description: Present during a pull.
                  type: object
                  properties:
                    bytes:
                      type: integer
                      description: Bytes pulled so far.
                    bytesTotal:
                      type: integer
                      description: Bytes to pull in all.
                  required:
                    - bytes
                    - bytesTotal
              description: What the host runs. Its daemon writes it.
