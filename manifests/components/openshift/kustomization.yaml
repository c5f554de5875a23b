# OpenShift's restricted-v2 constraint rejects ids outside the namespace's range, and fills in its own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: chandler, namespace: chandler-system }
      spec:
        template:
          spec:
            securityContext: { runAsUser: null, runAsGroup: null, fsGroup: null }
