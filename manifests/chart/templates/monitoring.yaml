{{- if (.Values.serviceMonitor).enabled }}
# /metrics needs a login. A ServiceMonitor reads its token from a Secret, so this account has one, and no other right.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler-metrics
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: chandler-metrics
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
  annotations: { kubernetes.io/service-account.name: chandler-metrics }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-metrics
  labels: {{- include "chandler.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chandler-metrics-reader }
subjects:
  - { kind: ServiceAccount, name: chandler-metrics, namespace: {{ toJson .Release.Namespace }} }
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ include "chandler.labelsWith" (.Values.serviceMonitor).labels }}
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: chandler }
  endpoints:
    - port: https
      scheme: https
      interval: {{ toJson (.Values.serviceMonitor).interval }}
      # The quota's label `namespace` names a tenant, and must not give way to the pod's namespace.
      honorLabels: true
      authorization:
        credentials: { name: chandler-metrics, key: token }
      tlsConfig:
        serverName: chandler.{{ .Release.Namespace }}.svc
        ca:
          secret: { name: chandler-ca, key: ca-bundle.crt }
{{- end }}
{{- if (.Values.alerts).enabled }}
{{- $group := (.Files.Get "files/alerts.yaml" | fromYaml).groups | first }}
{{- $disabled := (.Values.alerts).disabled | default list }}
{{- $rules := list }}
{{- $unknown := $disabled }}
{{- range $group.rules }}
  {{- if not (has .alert $disabled) }}{{ $rules = append $rules . }}{{ end }}
  {{- $unknown = without $unknown .alert }}
{{- end }}
{{- with $unknown }}
  {{- fail (printf "alerts.disabled names %s, which files/alerts.yaml does not have" (toJson .)) }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{ include "chandler.labelsWith" (.Values.alerts).labels }}
spec:
  groups:
    - name: {{ $group.name }}
      rules: {{- toYaml $rules | nindent 8 }}
{{- end }}
