apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
---
# Enough to serve every group, and to reconcile catalog, discovery and release.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-server
  labels: {{- include "chandler.labels" . | nindent 4 }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews, selfsubjectreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Admission.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [resourcequotas/status]
    verbs: [patch]
  # A policy's parameters. Any other paramKind needs these verbs too.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [services]
    verbs: [get]
  # The caBundle.
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: [apiregistration.k8s.io]
    resources: [apiservices]
    resourceNames:
      - v1alpha1.catalog.chandler.dev
      - v1alpha1.discovery.chandler.dev
      - v1alpha1.objectdeployment.chandler.dev
      - v1alpha1.extension.chandler.dev
      - v1alpha1.release.chandler.dev
    verbs: [patch]
  # Logins and keys that objects name.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-server
  labels: {{- include "chandler.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chandler-server }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: {{ toJson .Release.Namespace }} }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chandler-ca
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [chandler-ca]
    verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chandler-ca
  namespace: {{ toJson .Release.Namespace }}
  labels: {{- include "chandler.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: chandler-ca }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: {{ toJson .Release.Namespace }} }
---
# The cluster's own CAs.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chandler-authentication-reader
  namespace: kube-system
  labels: {{- include "chandler.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: {{ toJson .Release.Namespace }} }
{{- if or (has "extension" .Values.groups) (has "objectdeployment" .Values.groups) }}
---
# Extensions and object deployments apply any object, roles included.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-installer
  labels: {{- include "chandler.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: {{ toJson .Release.Namespace }} }
{{- end }}
