{{/* A role and its binding, for the dict's `rules`: in its `namespace`, or else across the cluster. */}}
{{- define "bootc-rollout.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "bootc-rollout.metadata" . | nindent 2 }}
rules:
  {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "bootc-rollout.metadata" . | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "bootc-rollout.name" . }}{{ .suffix }}
subjects:
  - kind: ServiceAccount
    name: {{ include "bootc-rollout.name" . }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
