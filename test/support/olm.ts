// These helpers lay a cluster out as OLM v1 leaves it. OLM itself cannot run here, since there is no kubelet.
import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { APPLY_PATCH } from "./api.ts";
import { pathOf } from "./rollouts.ts";

export const OLM = "/apis/olm.operatorframework.io/v1";
export const olmNamespace = "olmv1-system";
export const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";

const apiVersion = "olm.operatorframework.io/v1";
const mark = (name) => `olm.operatorframework.io/${name}`;
const kinds = ["ClusterCatalog", "ClusterExtension", "ClusterObjectDeployment", "ClusterObjectSet"];
const pluralOf = (kind) => `${kind.toLowerCase()}s`;

export const olmDefinitions = kinds.map(
  (kind) => `${definitions}/${pluralOf(kind)}.olm.operatorframework.io`,
);

/** Returns what OLM renders from the objects of `operator`, worked out without Chandler's renderer. */
export function renderedByOlm([csv, ...shipped], namespace) {
  const {
    clusterPermissions: [{ serviceAccountName, rules }],
    deployments: [{ name, spec }],
  } = csv.spec.install.spec;
  const inGoOrder = rules.map(({ verbs, apiGroups, resources }) => ({ verbs, apiGroups, resources }));
  const digest = createHash("sha224").update(`${JSON.stringify({ serviceAccountName, rules: inGoOrder })}\n`);
  const hash = BigInt(`0x${digest.digest("hex")}`).toString(36);
  const role = { name: `${`${csv.metadata.name}-${serviceAccountName}`.slice(0, 62 - hash.length)}-${hash}` };
  const rbac = "rbac.authorization.k8s.io";
  const account = { name: serviceAccountName, namespace };
  const annotations = { "olm.targetNamespaces": "", "olm.operatorNamespace": namespace };
  return [
    ...shipped.map((object) => (object.kind === "ConfigMap" ? withMetadata(object, { namespace }) : object)),
    { apiVersion: "v1", kind: "ServiceAccount", metadata: account },
    { apiVersion: `${rbac}/v1`, kind: "ClusterRole", metadata: role, rules },
    {
      apiVersion: `${rbac}/v1`,
      kind: "ClusterRoleBinding",
      metadata: role,
      roleRef: { apiGroup: rbac, kind: "ClusterRole", ...role },
      subjects: [{ kind: "ServiceAccount", ...account }],
    },
    {
      apiVersion: "apps/v1",
      kind: "Deployment",
      metadata: { name, namespace },
      spec: { ...spec, revisionHistoryLimit: 1, template: withMetadata(spec.template, { annotations }) },
    },
  ];
}

/** Serves a kind that takes any content. */
export async function defineKind(api, group, kind, scope = "Cluster", version = "v1") {
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  const plural = pluralOf(kind);
  const subresources = { status: {} };
  await api.create(definitions, {
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope,
      names: { kind, plural },
      versions: [{ name: version, served: true, storage: true, schema, subresources }],
    },
  });
  await api.until(`/apis/${group}/${version}`, ({ resources }) =>
    resources.some(({ name }) => name === plural),
  );
}

const ownerOf = ({ kind, metadata: { name, uid } }, controller = true) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller,
  blockOwnerDeletion: true,
});

function withMetadata(object, { labels, annotations, ...rest }) {
  const { metadata } = object;
  return {
    ...object,
    metadata: {
      ...metadata,
      ...rest,
      labels: { ...metadata.labels, ...labels },
      annotations: { ...metadata.annotations, ...annotations },
    },
  };
}

export async function installOlm(api) {
  await api.create("/api/v1/namespaces", { metadata: { name: olmNamespace } });
  await Promise.all(kinds.map((kind) => defineKind(api, "olm.operatorframework.io", kind)));
  async function add(kind, metadata, { spec, status }) {
    const object = await api.create(`${OLM}/${pluralOf(kind)}`, { apiVersion, kind, metadata, spec });
    return status ? api.patch(`${pathOf(object)}/status`, { status }) : object;
  }
  const addSecret = (type, metadata, data) =>
    api.create(`/api/v1/namespaces/${olmNamespace}/secrets`, { metadata, type, data });
  const ownerLabels = ({ metadata }) => ({
    [mark("owner-kind")]: "ClusterExtension",
    [mark("owner-name")]: metadata.name,
  });
  const recordOf = ({ packageName, name, version }) => ({
    [mark("package-name")]: packageName,
    [mark("bundle-name")]: name,
    [mark("bundle-version")]: version,
  });

  const olm = {
    addCatalog: (name, ref, spec) =>
      add(
        "ClusterCatalog",
        { name, labels: { [mark("metadata.name")]: name }, finalizers: [mark("delete-server-cache")] },
        {
          spec: {
            source: { type: "Image", image: { ref } },
            priority: 0,
            availabilityMode: "Available",
            ...spec,
          },
        },
      ),

    addExtension: (name, namespace, catalog, spec) =>
      add(
        "ClusterExtension",
        { name, finalizers: [mark("cleanup-unpack-cache"), mark("cleanup-contentmanager-cache")] },
        {
          spec: {
            namespace,
            serviceAccount: { name: "installer" },
            source: { sourceType: "Catalog", catalog },
            ...spec,
          },
        },
      ),

    /** Creates a set that belongs to no extension, and holds one object. */
    async addSet(name, spec, object) {
      const set = await add("ClusterObjectSet", { name, finalizers: [mark("teardown")] }, { spec });
      await api.apply(pathOf(object), withMetadata(object, { ownerReferences: [ownerOf(set)] }));
      return set;
    },

    /** Creates the index Secret of a Helm release. `bundle` is {packageName, name, version, image}. */
    addRelease(extension, bundle, version, status, objects = []) {
      const { name } = extension.metadata;
      const key = `sh.helm.release.v1.${name}.v${version}`;
      const labels = {
        name,
        key,
        owner: "operator-controller",
        type: "index",
        status,
        version: String(version),
      };
      const release = { name, version, manifest: objects.map((object) => JSON.stringify(object)).join("\n") };
      return addSecret(
        "operatorframework.io/index.v1",
        {
          name: key,
          labels: { ...labels, ...recordOf(bundle) },
          annotations: { [mark("bundle-reference")]: bundle.image },
          ownerReferences: [ownerOf(extension)],
        },
        { chunk: gzipSync(JSON.stringify(release)).toString("base64"), extraChunks: btoa("[]") },
      );
    },

    /** Installs as the standard runtime does, without server-side apply. */
    async installByHelm(extension, bundle, objects) {
      await olm.addRelease(extension, { ...bundle, name: "earlier", version: "0.0.1" }, 9, "superseded");
      await olm.addRelease(extension, bundle, 10, "deployed", objects);
      for (const object of objects) {
        const isKept = object.metadata.annotations?.["helm.sh/resource-policy"] === "keep";
        await api.create(
          `${pathOf(object).replace(/\/[^/]+$/, "")}?fieldManager=operator-controller`,
          withMetadata(object, {
            labels: { ...ownerLabels(extension), "app.kubernetes.io/managed-by": "Helm" },
            annotations: {
              "meta.helm.sh/release-name": extension.metadata.name,
              "meta.helm.sh/release-namespace": extension.spec.namespace,
            },
            ownerReferences: isKept ? [] : [ownerOf(extension)],
          }),
        );
      }
    },

    /** Installs as the experimental runtime does after one upgrade, with or without an object deployment. */
    async installByRevisions(extension, bundle, objects, { hasDeployment }) {
      const { name } = extension.metadata;
      const labels = ownerLabels(extension);
      const parent = hasDeployment
        ? await add(
            "ClusterObjectDeployment",
            { name, labels, ownerReferences: [ownerOf(extension)] },
            { spec: {} },
          )
        : extension;
      const addSet = (revision, lifecycleState, held) =>
        add(
          "ClusterObjectSet",
          {
            name: `${name}-${revision}`,
            labels,
            annotations: { ...recordOf(held), [mark("bundle-reference")]: held.image },
            ownerReferences: [ownerOf(parent)],
            finalizers: [mark("teardown")],
          },
          {
            spec: { revision, lifecycleState, collisionProtection: "Prevent" },
            status: hasDeployment
              ? { completedAt: "2026-01-01T00:00:00Z" }
              : { conditions: [{ type: "Succeeded", status: "True" }] },
          },
        );
      const earlier = await addSet(1, "Archived", { ...bundle, name: "earlier", version: "0.0.1" });
      const current = await addSet(2, "Active", bundle);
      await addSecret(mark("object-data"), {
        name: `${name}-2-0123456789abcdef`,
        ownerReferences: [ownerOf(current)],
      });
      for (const object of objects) {
        const body = withMetadata(object, {
          labels: { ...labels, "app.kubernetes.io/managed-by": "object-controller" },
          annotations: { [mark("revision")]: "2", [mark("bundle-version")]: bundle.version },
          ownerReferences: [ownerOf(earlier, false), ownerOf(current)],
        });
        const path = `${pathOf(object)}?fieldManager=${mark("clusterextension-controller")}`;
        const { status, body: answer } = await api.request("PATCH", path, { body, type: APPLY_PATCH });
        if (status !== 201) throw new Error(answer.message);
      }
    },
  };
  return olm;
}
