# yaml-language-server: $schema=../deploy/pool.schema.json
# Drains and reboots each node once, on the image that it already runs. Change the id to do it again.
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: workers
spec:
  nodeSelector:
    matchLabels: { role: worker }
  image:
    ref: quay.io/acme/os:stable
  reboot:
    id: '2027-01-09'
    keepImage: true
