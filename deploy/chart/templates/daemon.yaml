{{- if .Values.daemon.enabled }}
{{- $part := dict "root" . "component" "daemon" }}
{{- with .Values.daemon.image }}
{{- if and (or .tag .digest) (not .repository) }}
{{- fail "daemon.image.tag and daemon.image.digest need daemon.image.repository." }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "bootc-rollout.metadata" (merge (dict "namespace" .Release.Namespace) $part) | nindent 2 }}
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 10% }
  selector:
    matchLabels:
      {{- include "bootc-rollout.selector" $part | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "bootc-rollout.labels" $part | nindent 8 }}
      {{- with .Values.daemon.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bootc-rollout.podBasics" $part | nindent 6 }}
      hostPID: true
      # The worker sets this label on a pool's members.
      nodeSelector:
        bootc.dev/managed: ""
      tolerations:
        - operator: Exists
      containers:
        - {{ include "bootc-rollout.containerBasics" $part | indent 10 | trim }}
          args: [daemon{{ if .Values.daemon.maskUpdateTimer }}, --mask-update-timer{{ end }}]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - { name: NODE_OPTIONS, value: --jitless --max-semi-space-size=1 }
          securityContext:
            privileged: true
            runAsUser: 0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "bootc-rollout.metadata" $part | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [node.bootc.dev]
        apiVersions: ["*"]
        operations: [UPDATE]
        resources: [bootcnodes/status]
  matchConditions:
    - name: is-a-daemon
      expression: >-
        request.userInfo.username ==
        "system:serviceaccount:{{ .Release.Namespace }}:{{ include "bootc-rollout.name" $part }}"
  validations:
    # Only a token that is bound to a pod or a node names a node.
    - expression: >-
        object.metadata.name in
        request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([])
      message: A daemon may write only the status of the node that it runs on.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "bootc-rollout.metadata" $part | nindent 2 }}
spec:
  policyName: {{ include "bootc-rollout.name" $part }}
  validationActions: [Deny]
{{- end }}
