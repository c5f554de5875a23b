{{- $isOnEtcd := not (empty (.Values.etcd).servers) }}
{{- $hasEtcdTls := and $isOnEtcd (.Values.etcd).tlsSecret }}
{{- if and (gt (int .Values.replicas) 1) (not $isOnEtcd) }}
  {{- fail "only one replica can hold a volume: set etcd.servers, or set replicas to 1" }}
{{- end }}
{{- range (.Values.etcd).servers }}
  {{- if and $hasEtcdTls (hasPrefix "http:" .) }}
    {{- fail (printf "%s would not use the certificates of etcd.tlsSecret: write https://, or set etcd.tlsSecret to \"\"" .) }}
  {{- end }}
{{- end }}
{{- if and (has "extension" .Values.groups) (not (has "catalog" .Values.groups)) }}
  {{- fail "the group extension finds its bundles in the group catalog: add that to groups" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  {{- if $isOnEtcd }}
  strategy:
    type: RollingUpdate
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  {{- else }}
  # One process at a time can hold the data folder.
  strategy: { type: Recreate }
  {{- end }}
  selector:
    matchLabels: { app.kubernetes.io/name: chandler }
  template:
    metadata:
      labels: { app.kubernetes.io/name: chandler }
      {{- with .Values.podAnnotations }}
      annotations: {{ toJson . }}
      {{- end }}
    spec:
      serviceAccountName: chandler
      enableServiceLinks: false
      {{- range $field := list "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ toJson . }}
        {{- end }}
      {{- end }}
      {{- if $isOnEtcd }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: chandler }
      {{- end }}
      securityContext:
        runAsNonRoot: true
        {{- if not (or .Values.openshift (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: chandler
          image: {{ include "chandler.image" . | toJson }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ toJson . }}
          {{- end }}
          args: {{ include "chandler.args" . }}
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          ports:
            - { name: https, containerPort: 8443 }
          startupProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: https, scheme: HTTPS }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /livez, port: https, scheme: HTTPS }
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if $hasEtcdTls }}
            - { name: etcd, mountPath: /etc/chandler/etcd, readOnly: true }
            {{- end }}
            - { name: data, mountPath: /var/lib/chandler }
            - { name: tmp, mountPath: /tmp }
            {{- if (.Values.sources).caConfigMap }}
            - { name: registry-ca, mountPath: /etc/chandler/registry-ca, readOnly: true }
            {{- end }}
            {{- if (.Values.sources).authSecret }}
            - { name: registry-auth, mountPath: /etc/chandler/registry-auth, readOnly: true }
            {{- end }}
            {{- if (.Values.sources).rootVolume }}
            - { name: source-root, mountPath: /srv/chandler, readOnly: true }
            {{- end }}
      volumes:
        - name: data
          {{- if $isOnEtcd }}
          # This is only a local copy of what etcd holds.
          emptyDir: {}
          {{- else }}
          persistentVolumeClaim: { claimName: {{ .Values.storage.existingClaim | default "chandler" | toJson }} }
          {{- end }}
        {{- if $hasEtcdTls }}
        - name: etcd
          secret: { secretName: {{ toJson (.Values.etcd).tlsSecret }}, defaultMode: 288 } # 0440
        {{- end }}
        - name: tmp
          emptyDir: {}
        {{- with (.Values.sources).caConfigMap }}
        - name: registry-ca
          configMap: { name: {{ toJson . }} }
        {{- end }}
        {{- with (.Values.sources).authSecret }}
        - name: registry-auth
          secret: { secretName: {{ toJson . }}, defaultMode: 288 } # 0440
        {{- end }}
        {{- with (.Values.sources).rootVolume }}
        - {{ merge (dict "name" "source-root") . | toJson }}
        {{- end }}
{{- if $isOnEtcd }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: chandler }
{{- end }}
