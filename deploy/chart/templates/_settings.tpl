{{/* What the worker and the controller are told. Each takes the chart's values. */}}

{{- define "bootc-rollout.env" -}}
{{- $tls := .temporal.tls -}}
- { name: LOG_LEVEL, value: {{ .logLevel | quote }} }
- { name: TEMPORAL_ADDRESS, value: {{ .temporal.address | quote }} }
- { name: TEMPORAL_NAMESPACE, value: {{ .temporal.namespace | quote }} }
{{- with .clusterName }}
- { name: BOOTC_ROLLOUT_CLUSTER_NAME, value: {{ . | quote }} }
{{- end }}
{{- if or $tls.enabled $tls.serverName $tls.caSecret $tls.clientSecret .temporal.apiKeySecret }}
- { name: TEMPORAL_TLS, value: "true" }
{{- end }}
{{- with $tls.serverName }}
- { name: TEMPORAL_TLS_SERVER_NAME, value: {{ . | quote }} }
{{- end }}
{{- if $tls.caSecret }}
- { name: TEMPORAL_TLS_SERVER_CA_CERT_PATH, value: /etc/bootc-rollout/temporal-ca.crt }
{{- end }}
{{- if $tls.clientSecret }}
- { name: TEMPORAL_TLS_CLIENT_CERT_PATH, value: /etc/bootc-rollout/temporal-client.crt }
- { name: TEMPORAL_TLS_CLIENT_KEY_PATH, value: /etc/bootc-rollout/temporal-client.key }
{{- end }}
{{- with .temporal.apiKeySecret }}
- name: TEMPORAL_API_KEY
  valueFrom:
    secretKeyRef: { name: {{ . | quote }}, key: apiKey }
{{- end }}
{{- if .registry.caConfigMap }}
- { name: BOOTC_ROLLOUT_REGISTRY_CA, value: /etc/bootc-rollout/registry-ca.crt }
{{- end }}
{{- with .registry.mirrors }}
{{- $pairs := list }}
{{- range . }}{{ $pairs = append $pairs (printf "%s=%s" .from .to) }}{{ end }}
- { name: BOOTC_ROLLOUT_REGISTRY_MIRRORS, value: {{ join "," $pairs | quote }} }
{{- end }}
{{- with .registry.insecure }}
- { name: BOOTC_ROLLOUT_REGISTRY_INSECURE, value: {{ join "," . | quote }} }
{{- end }}
{{- with .env }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{/* The sources of /etc/bootc-rollout, if it needs any. */}}
{{- define "bootc-rollout.certificates" -}}
{{- with .temporal.tls.caSecret }}
- secret:
    name: {{ . | quote }}
    items: [{ key: ca.crt, path: temporal-ca.crt }]
{{- end }}
{{- with .temporal.tls.clientSecret }}
- secret:
    name: {{ . | quote }}
    items: [{ key: tls.crt, path: temporal-client.crt }, { key: tls.key, path: temporal-client.key }]
{{- end }}
{{- with .registry.caConfigMap }}
- configMap:
    name: {{ . | quote }}
    items: [{ key: ca.crt, path: registry-ca.crt }]
{{- end }}
{{- end }}
