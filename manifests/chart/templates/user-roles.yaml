# See docs/guides/security.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-viewer
  labels:
    {{- include "chandler.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
  annotations:
    kubernetes.io/description: Reads and queries all but object deployments and sets, which may hold Secrets.
rules:
  - apiGroups: [catalog.chandler.dev, discovery.chandler.dev, extension.chandler.dev, release.chandler.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.chandler.dev]
    resources: [catalogqueries]
    verbs: [create]
  - apiGroups: [discovery.chandler.dev]
    resources: [discoveryqueries]
    verbs: [create]
  - apiGroups: [release.chandler.dev]
    resources: [releaseplans]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-editor
  labels:
    {{- include "chandler.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
  annotations:
    kubernetes.io/description: Writes the namespaced kinds, but no status, and can so use the namespace's Secrets.
rules:
  - apiGroups: [discovery.chandler.dev, release.chandler.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [discovery.chandler.dev]
    resources: [repositories, components, discoveries, discoveryqueries]
    verbs: [create, update, patch, delete, deletecollection]
  - apiGroups: [release.chandler.dev]
    resources:
      - componentfeeds
      - componentversions
      - profiles
      - referencegrants
      - registries
      - registrybindings
      - releasebindings
      - releaseplans
      - releases
      - targets
    verbs: [create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-previewer
  labels: {{- include "chandler.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/description: Plans extensions as if there were no cluster, which is safe for pull requests.
rules:
  - apiGroups: [catalog.chandler.dev]
    resources: [catalogbundles]
    verbs: [list]
  - apiGroups: [extension.chandler.dev]
    resources: [extensionplans]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-planner
  labels: {{- include "chandler.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/description: Plans extensions. That needs the right to create one, which equals cluster-admin.
rules:
  - apiGroups: [catalog.chandler.dev, extension.chandler.dev]
    resources: ["*"]
    verbs: [get, list, watch]
  - apiGroups: [catalog.chandler.dev]
    resources: [catalogqueries]
    verbs: [create]
  - apiGroups: [extension.chandler.dev]
    resources: [extensionplans, clusterextensions]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-admin
  labels: {{- include "chandler.labels" . | nindent 4 }}
  annotations:
    kubernetes.io/description: Does anything in Chandler's groups, which equals cluster-admin.
rules:
  - apiGroups:
      - catalog.chandler.dev
      - discovery.chandler.dev
      - objectdeployment.chandler.dev
      - extension.chandler.dev
      - release.chandler.dev
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: chandler-metrics-reader
  labels: {{- include "chandler.labels" . | nindent 4 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
