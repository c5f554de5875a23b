{{- if not (or (.Values.etcd).servers .Values.storage.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
  annotations:
    # Uninstalling or pruning Chandler must not take its data.
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.storage.className }}
  storageClassName: {{ toJson . }}
  {{- end }}
  resources:
    requests: { storage: {{ toJson .Values.storage.size }} }
{{- end }}
