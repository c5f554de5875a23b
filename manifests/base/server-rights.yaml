apiVersion: v1
kind: ServiceAccount
metadata:
  name: chandler
  namespace: chandler-system
---
# Enough to serve every group, and to reconcile catalog, discovery and release.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-server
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
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: chandler-server }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: chandler-system }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: chandler-ca
  namespace: chandler-system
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
  namespace: chandler-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: chandler-ca }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: chandler-system }
---
# The cluster's own CAs.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: chandler-authentication-reader
  namespace: kube-system
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: chandler-system }
---
# Extensions and object deployments apply any object, roles included. Without those two groups, leave this out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: chandler-installer
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
subjects:
  - { kind: ServiceAccount, name: chandler, namespace: chandler-system }
