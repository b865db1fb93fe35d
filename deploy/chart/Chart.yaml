apiVersion: v2
name: bootc-rollout
description: Durable, disruption-aware OS updates for Kubernetes nodes that boot from bootc images
type: application
version: 0.2.0
appVersion: 0.2.0
# Admission policies, and the node's name in a pod's token.
kubeVersion: '>=1.30.0-0'
