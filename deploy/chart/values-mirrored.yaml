# An example for a cluster that reaches only its own mirror. Copy it and put in your names.
image:
  repository: mirror.example/tools/bootc-rollout
  pullSecrets: [mirror-login]
registry:
  caConfigMap: mirror-ca
  mirrors:
    - { from: quay.io, to: mirror.example/quay }
