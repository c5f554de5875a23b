apiVersion: extension.chandler.dev/v1alpha1
kind: ClusterExtension
metadata:
  name: lighthouse
spec:
  namespace: default
  source:
    sourceType: Catalog
    catalog: { packageName: lighthouse, channels: [stable] }
  install:
    preflight:
      # A change to a CRD blocks an upgrade only if it would harm an object in the cluster.
      crdUpgradeSafety: { enforcement: LiveObjects }
