# See docs/guides/installing.md. values.schema.json describes and checks each value.

image:
  # Build the image from the Dockerfile, and name yours here. This name leads to no public registry.
  repository: localhost/chandler
  # The default tag is the chart's appVersion. A digest takes the place of the tag.
  tag: ""
  digest: ""
  pullPolicy: ""
  pullSecrets: []

# Chandler sizes its caches and quotas by the memory limit.
# There is no CPU limit, because a throttled server fails the aggregator's probes while it loads a catalog.
resources:
  requests: { cpu: 100m, memory: 512Mi }
  limits: { memory: 2Gi }

# More than one replica needs etcd.servers.
replicas: 1

# The claim holds the data unless etcd.servers is set. Helm never deletes it.
storage:
  size: 10Gi
  # The default is the cluster's default class.
  className: ""
  existingClaim: ""

etcd:
  servers: []
  # This Secret holds ca.crt, tls.crt and tls.key. Set "" for an etcd that asks for no client certificate.
  tlsSecret: chandler-etcd
  prefix: ""

# Without extension and objectdeployment, Chandler is not given cluster-admin.
groups: [catalog, discovery, objectdeployment, extension, release]

sources:
  # These are the only hosts that namespaced objects may reach. An empty list allows all.
  allow: []
  plainHttp: []
  # Each mirror is { from: quay.io, to: mirror.example:5000/quay }.
  mirrors: []
  # This ConfigMap holds further CAs to trust, under the key ca.crt.
  caConfigMap: ""
  # This Secret, of the type kubernetes.io/dockerconfigjson, holds logins for catalogs and bundles.
  authSecret: ""
  # This volume, such as { persistentVolumeClaim: { claimName: catalogs } }, becomes --source-root.
  rootVolume: {}

webhookCerts: chandler
requireImpersonation: false
namespaceQuota: ""
extraArgs: []
env: []

# True leaves the pod's uid and group to OpenShift. Helm also does that when it finds itself on OpenShift.
openshift: false
nodeSelector: { kubernetes.io/os: linux }
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}

networkPolicy:
  enabled: true
  # Registries, Git servers and webhooks are at addresses that only you know.
  egress: [{}]

# These two need the CRDs of the Prometheus Operator. Their labels are those that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
alerts:
  enabled: false
  labels: {}
  # The alerts of these names, from files/alerts.yaml, are left out.
  disabled: []
