apiVersion: v1
kind: Service
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
spec:
  selector: { app.kubernetes.io/name: chandler }
  ports:
    - { name: https, port: 443, targetPort: https }
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: chandler }
  policyTypes: [Ingress, Egress]
  # No selector names kube-apiserver on every cluster, so the port is open to all, and authenticates.
  ingress:
    - ports:
        - { protocol: TCP, port: 8443 }
  egress: {{ toJson .Values.networkPolicy.egress }}
{{- end }}
