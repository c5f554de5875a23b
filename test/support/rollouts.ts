// The tests of object deployments share these manifests and lookups.
import { conditionOf } from "./api.ts";

const apiVersion = "objectdeployment.chandler.dev/v1alpha1";
export const deployments = `/apis/${apiVersion}/clusterobjectdeployments`;
export const sets = `/apis/${apiVersion}/clusterobjectsets`;

export const named = (apiVersion, kind, name, rest, namespace = "default") => ({
  apiVersion,
  kind,
  metadata: { name, ...(namespace && { namespace }) },
  ...rest,
});

export const configMap = (name, data = { key: "value" }, namespace) =>
  named("v1", "ConfigMap", name, { data }, namespace);
export const namespace = (name) => named("v1", "Namespace", name, {}, "");
export const networkPolicy = (name, spec) => named("networking.k8s.io/v1", "NetworkPolicy", name, { spec });

export function workload(
  kind,
  name,
  { replicas = 1, image = "registry.example/app:1", label = name, container, pod, ...spec } = {},
) {
  const labels = { app: label };
  // "0.5" is stored as "500m", which must not look like drift.
  const containers = [{ name: "app", image, resources: { limits: { cpu: "0.5" } }, ...container }];
  return named("apps/v1", kind, name, {
    spec: {
      replicas,
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec: { containers, ...pod } },
      ...spec,
    },
  });
}

export function definition(group, spec = { type: "object", "x-kubernetes-preserve-unknown-fields": true }) {
  const versions = [
    {
      name: "v1",
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", properties: { spec } } },
    },
  ];
  return named(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    `widgets.${group}`,
    { spec: { group, scope: "Namespaced", names: { kind: "Widget", plural: "widgets" }, versions } },
    "",
  );
}
export const widget = (group, name, spec = {}) => named(`${group}/v1`, "Widget", name, { spec });

export function pathOf({ apiVersion, kind, metadata: { namespace, name } }) {
  const plural = `${kind.toLowerCase().replace(/y$/, "ie")}s`;
  return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}/${name}`;
}

export const conditionIs = (type, status = "True") => ({
  type: "ConditionEqual",
  conditionEqual: { type, status },
});
export const probeOn = (group, kind, ...assertions) => ({
  selector: { type: "GroupKind", groupKind: { group, kind } },
  assertions,
});

/** OLM gives workloads these probes. */
export const workloadProbes = ["Deployment", "StatefulSet"].map((kind) =>
  probeOn(
    "apps",
    kind,
    { type: "FieldsEqual", fieldsEqual: { fieldA: "status.updatedReplicas", fieldB: "status.replicas" } },
    conditionIs("Available"),
  ),
);

export const probed = { progressionProbes: workloadProbes };

/** `phases` maps each name to manifests, or to entries that already have a `type`. */
export function rollout(phases, more) {
  const entryOf = (object) => (object.type ? object : { type: "InlineManifest", inlineManifest: object });
  return {
    collisionProtection: "Prevent",
    phases: Object.entries(phases).map(([name, objects]) => ({ name, objects: objects.map(entryOf) })),
    ...more,
  };
}

export const deployment = (name, spec, more) => ({
  apiVersion,
  kind: "ClusterObjectDeployment",
  metadata: { name },
  spec: { template: { spec }, ...more },
});

export const objectSet = (group, revision, spec) => ({
  apiVersion,
  kind: "ClusterObjectSet",
  metadata: { name: `${group}-${revision}` },
  spec: { group, revision, lifecycleState: "Active", ...spec },
});

export function rolloutTools(api) {
  const tools = {
    apply: (name, spec, more) => api.apply(`${deployments}/${name}`, deployment(name, spec, more)),
    async deploy(name, spec, more) {
      await tools.apply(name, spec, more);
      return api.ready(`${deployments}/${name}`);
    },
    /** Waits until a condition of the object at `path` has this reason and a matching message, and returns it. */
    async reason(path, type, reason, message = /./) {
      const isIt = (object) =>
        conditionOf(object, type)?.reason === reason && message.test(conditionOf(object, type).message);
      return conditionOf(await api.until(path, isIt, `${type} ${reason} ${message}`), type);
    },
    createByHand: (manifest) => api.create(pathOf(manifest).replace(/\/[^/]+$/, ""), manifest),
    live: (manifest) => api.get(pathOf(manifest)),
    exists: async (manifest) => (await api.request("GET", pathOf(manifest))).status === 200,
    uids: (manifests) =>
      Promise.all(manifests.map(async (manifest) => (await tools.live(manifest)).metadata.uid)),
    states: async (group) =>
      (await api.get(`${sets}?fieldSelector=spec.group%3D${group}`)).items.map(
        ({ spec }) => `${spec.revision} ${spec.lifecycleState}`,
      ),
    /** Reports what the workload's controller would once its pods ran. There is no kubelet to run them. */
    async run(manifest) {
      const { metadata, spec } = await api.until(pathOf(manifest), () => true);
      const counts = Object.fromEntries(
        ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"].map((key) => [
          key,
          spec.replicas,
        ]),
      );
      const conditions = manifest.kind === "Deployment" ? [{ type: "Available", status: "True" }] : undefined;
      await api.patch(`${pathOf(manifest)}/status`, {
        status: { observedGeneration: metadata.generation, ...counts, conditions },
      });
    },
  };
  return tools;
}
