# yaml-language-server: $schema=../deploy/pool.schema.json
# Updates the workers one at a time.
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: workers
spec:
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/worker: ''
  image:
    ref: quay.io/acme/os:stable
