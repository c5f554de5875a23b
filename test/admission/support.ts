// The CRDs of the group twin.example stand beside Chandler's kinds, so that one policy or quota can name both.
import { manifests } from "../support/chandler.ts";
import { until } from "../support/environment.ts";

export const policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies";
export const bindings = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings";

export const groups = ["discovery.chandler.dev", "twin.example"];
export const collectionPath = (group, namespace = "default") =>
  `/apis/${group}/v1alpha1/namespaces/${namespace}/discoveries`;
export const buildObject = (group, name, label = name) => ({
  ...manifests.discovery(name, { componentRef: { name: "c" } }, { labels: { case: label } }),
  apiVersion: `${group}/v1alpha1`,
});

/** kube-apiserver tries a write on its cached copy first, and so may admit a stale object, or admit twice. */
export const withoutWatchCache = { "watch-cache": false };

export async function installTwin(api, kind = "Discovery", plural = "discoveries", scope = "Namespaced") {
  const free = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const spec = kind === "Discovery" ? { ...free, required: ["componentRef"] } : free;
  const version = {
    name: "v1alpha1",
    served: true,
    storage: true,
    subresources: { status: {} },
    schema: { openAPIV3Schema: { type: "object", properties: { spec, status: free } } },
  };
  await api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
    metadata: { name: `${plural}.twin.example` },
    spec: { group: "twin.example", scope, names: { kind, plural }, versions: [version] },
  });
  await until(`the CRD of ${kind}`, () => api.get(`/apis/twin.example/v1alpha1/${plural}`));
}

/** Each binding is a spec that denies unless it says otherwise. */
export async function createPolicy(api, name, spec, bindingSpecs = [{}]) {
  await api.create(policies, { metadata: { name }, spec });
  for (const [index, binding] of bindingSpecs.entries()) {
    await api.create(bindings, {
      metadata: { name: `${name}-${index}` },
      spec: { policyName: name, validationActions: ["Deny"], ...binding },
    });
  }
}

/** Matches the objects whose label `case` has this value. */
export const matchCase = (label, rule) => ({
  objectSelector: { matchLabels: { case: label } },
  resourceRules: [{ apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["*"], ...rule }],
});
