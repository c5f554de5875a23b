# One replica on a volume, under the ids that OpenShift chooses. See docs/guides/installing.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base]
components: [../components/openshift]
