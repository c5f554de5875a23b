# One replica on a volume. See docs/guides/installing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - server-rights.yaml
  - user-roles.yaml
  - volume.yaml
  - deployment.yaml
  - network.yaml
  - api-services.yaml
labels:
  - pairs:
      app.kubernetes.io/name: chandler
      # `chandler uninstall` finds what to remove by this.
      chandler.dev/installation: chandler
