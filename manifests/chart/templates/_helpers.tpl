{{- /* Every free-form value reaches a manifest through toJson, so that it stays text. */}}
{{- /* A section that a values file leaves empty is nil, so an optional one is read as (.Values.section).key. */}}

{{- /* `chandler uninstall` finds what to remove by the second label. */}}
{{- define "chandler.labels" -}}
app.kubernetes.io/name: chandler
chandler.dev/installation: chandler
{{- end }}

{{- /* Takes the labels of the user, and adds those above. */}}
{{- define "chandler.labelsWith" -}}
{{ merge (include "chandler.labels" . | fromYaml) (. | default dict) | toJson }}
{{- end }}

{{- define "chandler.groups" -}}
catalog discovery objectdeployment extension release
{{- end }}

{{- define "chandler.image" -}}
{{- $image := .Values.image }}
{{- if $image.digest }}{{ $image.repository }}@{{ $image.digest }}
{{- else }}{{ $image.repository }}:{{ $image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{- /* Gives the container's arguments as a JSON list. */}}
{{- define "chandler.args" -}}
{{- $args := list "serve" "--data-dir=/var/lib/chandler" }}
{{- with .Values }}
  {{- if ne (len .groups) (include "chandler.groups" . | splitList " " | len) }}
    {{- $args = append $args (print "--groups=" (join "," .groups)) }}
  {{- end }}
  {{- if (.etcd).servers }}
    {{- $args = append $args (print "--etcd-servers=" (join "," (.etcd).servers)) }}
    {{- if (.etcd).tlsSecret }}
      {{- $args = append $args "--etcd-cafile=/etc/chandler/etcd/ca.crt" }}
      {{- $args = append $args "--etcd-certfile=/etc/chandler/etcd/tls.crt" }}
      {{- $args = append $args "--etcd-keyfile=/etc/chandler/etcd/tls.key" }}
    {{- end }}
    {{- with (.etcd).prefix }}{{ $args = append $args (print "--etcd-prefix=" .) }}{{ end }}
  {{- end }}
  {{- range (.sources).allow }}{{ $args = append $args (print "--allow-source=" .) }}{{ end }}
  {{- range (.sources).plainHttp }}{{ $args = append $args (print "--plain-http=" .) }}{{ end }}
  {{- range (.sources).mirrors }}{{ $args = append $args (print "--registry-mirror=" .from "=" .to) }}{{ end }}
  {{- if (.sources).caConfigMap }}{{ $args = append $args "--registry-ca=/etc/chandler/registry-ca/ca.crt" }}{{ end }}
  {{- if (.sources).authSecret }}
    {{- $args = append $args "--registry-auth=/etc/chandler/registry-auth/.dockerconfigjson" }}
  {{- end }}
  {{- if (.sources).rootVolume }}{{ $args = append $args "--source-root=/srv/chandler" }}{{ end }}
  {{- if ne .webhookCerts "chandler" }}{{ $args = append $args (print "--webhook-certs=" .webhookCerts) }}{{ end }}
  {{- if .requireImpersonation }}{{ $args = append $args "--require-impersonation" }}{{ end }}
  {{- with .namespaceQuota }}{{ $args = append $args (print "--namespace-quota=" .) }}{{ end }}
  {{- $args = concat $args (.extraArgs | default list) }}
{{- end }}
{{- /* The kubelet would expand $(NAME), and it reads $$ as $. */}}
{{- toJson $args | replace "$" "$$" }}
{{- end }}
