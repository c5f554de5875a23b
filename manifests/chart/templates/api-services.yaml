{{- /* Chandler sets each caBundle itself. Helm deletes the APIService of a group that leaves the list. */}}
{{- range .Values.groups }}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1alpha1.{{ . }}.chandler.dev
  labels: {{- include "chandler.labels" . | nindent 4 }}
spec:
  group: {{ . }}.chandler.dev
  version: v1alpha1
  groupPriorityMinimum: 1000
  versionPriority: 15
  service: { name: chandler, namespace: {{ toJson $.Release.Namespace }}, port: 443 }
{{- end }}
