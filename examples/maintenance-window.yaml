# yaml-language-server: $schema=../deploy/pool.schema.json
# Reboots only on weekend nights, after a sign-off and a change ticket, and tells a chat channel.
apiVersion: node.bootc.dev/v1alpha1
kind: BootcNodePool
metadata:
  name: payments
spec:
  nodeSelector:
    matchLabels: { role: payments }
  image:
    ref: registry.example.com/platform/os:stable
    updatePolicy: Manual
  pullSecretRef: { name: registry-login, namespace: bootc-rollout }
  rollout:
    maxUnavailable: 2
    windows:
      - { start: 'Fri 23:00', length: 4h, timeZone: Europe/Berlin }
      - { start: 'Sat 23:00', length: 6h, timeZone: Europe/Berlin }
    freezes:
      - { from: '2027-12-20T00:00:00Z', to: '2028-01-03T00:00:00Z' }
    gates: [security-signoff]
    hooks:
      - type: initialize-rollout
        name: change-ticket
        url: https://ops.example.com/changes/check
        headersFrom: { name: ops-headers, namespace: bootc-rollout }
      - type: event
        name: chat
        urlFrom: { name: chat-webhook, namespace: bootc-rollout, key: url }
