// These helpers make up operators, and install and watch them.
import { createInterface } from "node:readline";
import { conditionOf } from "./api.ts";
import { pushCatalog } from "./catalogs.ts";
import { startChandler } from "./chandler.ts";
import { startCluster } from "./cluster.ts";
import { pushImage, startProxy, startRegistry } from "./registry.ts";
import { definition, pathOf } from "./rollouts.ts";

const apiVersion = "extension.chandler.dev/v1alpha1";
export const extensions = `/apis/${apiVersion}/clusterextensions`;
export const upgrades = `/apis/${apiVersion}/extensionupgrades`;
export const plans = `/apis/${apiVersion}/extensionplans`;

export const specOf = (packageName, catalog, more) => ({
  namespace: "default",
  source: { sourceType: "Catalog", catalog: { packageName, ...catalog } },
  ...more,
});
export const requires = (packageName, versionRange = ">=1.0.0") => ({
  type: "olm.package.required",
  value: { packageName, versionRange },
});
export const inline = (settings) => ({ config: { configType: "Inline", inline: settings } });
export const extensionOf = (name, spec) => ({
  apiVersion,
  kind: "ClusterExtension",
  metadata: { name },
  spec,
});
export const planOf = (name, spec) => ({ apiVersion, kind: "ExtensionPlan", metadata: { name }, spec });
export const objectsOf = ({ phases }) => phases.flatMap(({ objects }) => objects);

/**
 * Builds the objects of a bundle with one deployment and one CRD, in the group NAME.example.com.
 * `csv` is laid over the CSV's spec, `crd` is the schema of the CRD's spec, and `objects` are shipped too.
 */
export function operator(name, version, { csv, crd, rules = [], pod, objects = [], annotations } = {}) {
  const labels = { app: name };
  const containers = [{ name: "manager", image: `registry.example/${name}:${version}` }];
  const shipped = crd === null ? [] : [definition(`${name}.example.com`, crd)];
  const spec = {
    version,
    installModes: [{ type: "AllNamespaces", supported: true }],
    customresourcedefinitions: { owned: shipped.map(({ metadata }) => ({ name: metadata.name })) },
    install: {
      strategy: "deployment",
      spec: {
        clusterPermissions: [
          {
            serviceAccountName: name,
            rules: [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }, ...rules],
          },
        ],
        deployments: [
          {
            name,
            spec: {
              selector: { matchLabels: labels },
              template: { metadata: { labels }, spec: { containers, ...pod } },
            },
          },
        ],
      },
    },
    ...csv,
  };
  const metadata = { name: `${name}.v${version}`, annotations };
  return [
    { apiVersion: "operators.coreos.com/v1alpha1", kind: "ClusterServiceVersion", metadata, spec },
    ...shipped,
    ...objects,
  ];
}

export const webhook = (name, type, more) => ({
  type,
  generateName: `${type.slice(0, 1).toLowerCase()}.${name}.example.com`,
  deploymentName: name,
  containerPort: 9443,
  sideEffects: "None",
  admissionReviewVersions: ["v1"],
  ...more,
});

export const bundleFiles = (name, objects) => ({
  "metadata/annotations.yaml": `annotations:\n  operators.operatorframework.io.bundle.package.v1: ${name}\n`,
  ...Object.fromEntries(objects.map((object, index) => [`manifests/${index}.json`, JSON.stringify(object)])),
});

/**
 * Builds the catalog documents of a package whose channel leads through `versions`, a map from each version to
 * the options of `operator` and its catalog `properties`. With no `host`, the bundles are embedded.
 */
export async function publishPackage(host, name, versions) {
  const names = Object.keys(versions).map((version) => `${name}.v${version}`);
  const documents = [
    { schema: "olm.package", name, defaultChannel: "stable" },
    {
      schema: "olm.channel",
      package: name,
      name: "stable",
      entries: names.map((bundle, index) => ({ name: bundle, replaces: names[index - 1] })),
    },
  ];
  for (const [version, { properties = [], ...options }] of Object.entries(versions)) {
    const objects = operator(name, version, options);
    if (host) await pushImage(host, `${name}:${version}`, { files: bundleFiles(name, objects) });
    const embedded = (host ? [] : objects).map((object) => ({
      type: "olm.bundle.object",
      value: { data: Buffer.from(JSON.stringify(object)).toString("base64") },
    }));
    documents.push({
      schema: "olm.bundle",
      package: name,
      name: `${name}.v${version}`,
      image: host ? `registry.example/${name}:${version}` : "",
      properties: [
        { type: "olm.package", value: { packageName: name, version } },
        ...properties,
        ...embedded,
      ],
    });
  }
  return documents;
}

export function extensionTools(api) {
  const pathTo = (name) => `${extensions}/${name}`;
  const isCurrent = ({ metadata, status }) => status.observedGeneration === metadata.generation;
  const tools = {
    pathTo,
    apply: (name, spec) => api.apply(pathTo(name), extensionOf(name, spec)),
    plan: async (name, spec) => (await api.create(plans, planOf(name, spec))).status,
    /** Returns the extension once it is ready at this version. */
    installed: (name, version) =>
      api.until(
        pathTo(name),
        (extension) =>
          isCurrent(extension) &&
          extension.status.install?.bundle.version === version &&
          conditionOf(extension, "Ready").status === "True",
        `${version} to be installed`,
      ),
    async install(name, spec, version) {
      await tools.apply(name, spec);
      return tools.installed(name, version);
    },
    /** Returns the extension once Ready is false for this reason. */
    held: (name, reason, message = /./) =>
      api.until(
        pathTo(name),
        (extension) =>
          isCurrent(extension) &&
          conditionOf(extension, "Ready").reason === reason &&
          message.test(conditionOf(extension, "Ready").message),
        `${reason} ${message}`,
      ),
    async uninstall(name) {
      await api.delete(pathTo(name));
      await api.gone(pathTo(name));
    },
    /** Lists the kind and name of whatever carries the extension's label. */
    async leftOf(name) {
      const collections = [
        ...["secrets", "configmaps", "services", "serviceaccounts", "namespaces"].map(
          (plural) => `/api/v1/${plural}`,
        ),
        ...["roles", "rolebindings", "clusterroles", "clusterrolebindings"].map(
          (plural) => `/apis/rbac.authorization.k8s.io/v1/${plural}`,
        ),
        ...["validating", "mutating"].map(
          (sort) => `/apis/admissionregistration.k8s.io/v1/${sort}webhookconfigurations`,
        ),
        "/apis/apps/v1/deployments",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
      ];
      const lists = await Promise.all(
        collections.map((path) => api.get(`${path}?labelSelector=chandler.dev/owner-name%3D${name}`)),
      );
      return lists.flatMap(({ kind, items }) =>
        items.map(({ metadata }) => `${kind.replace(/List$/, "")} ${metadata.name}`),
      );
    },
    /** Serves the documents as the catalog `name`, and waits until they are loaded. */
    async publish(host, name, documents, spec) {
      const ref = `registry.example/${name}@${await pushCatalog(host, `${name}:latest`, documents)}`;
      const path = `/apis/catalog.chandler.dev/v1alpha1/clustercatalogs/${name}`;
      const catalog = {
        apiVersion: "catalog.chandler.dev/v1alpha1",
        kind: "ClusterCatalog",
        metadata: { name },
      };
      await api.apply(path, { ...catalog, spec: { source: { type: "Image", image: { ref } }, ...spec } });
      await api.ready(path);
    },
  };
  return tools;
}

export const deploymentPath = (name, namespace = "default") =>
  pathOf({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name, namespace } });
export const crdPath = (name) => pathOf(definition(`${name}.example.com`));
export const imageOf = ({ spec }) => spec.template.spec.containers[0].image;

/**
 * Stands in for the kubelet: reports every deployment as available, unless its image is in `broken`.
 * `images` lists each image that a deployment came to have.
 */
export async function runDeployments(api) {
  const response = await api.open("GET", "/apis/apps/v1/deployments?watch=true&resourceVersion=0");
  const kubelet = { broken: new Set(), images: [], stop: () => response.destroy() };
  const last = new Map();
  createInterface({ input: response })
    .on("error", () => {})
    .on("line", (line) => {
      if (response.destroyed) return;
      const { type, object } = JSON.parse(line);
      const { metadata, spec, status } = object;
      if (last.get(metadata.name) !== imageOf(object)) kubelet.images.push(imageOf(object));
      last.set(metadata.name, imageOf(object));
      if (type === "DELETED" || status.observedGeneration === metadata.generation) return;
      const conditions = [
        { type: "Available", status: kubelet.broken.has(imageOf(object)) ? "False" : "True" },
      ];
      const report = {
        observedGeneration: metadata.generation,
        replicas: spec.replicas,
        updatedReplicas: spec.replicas,
        conditions,
      };
      api.patch(`${pathOf(object)}/status`, { status: report }).catch(() => {});
    });
  return kubelet;
}

/** Starts a control plane, a registry that stands in for registry.example and quay.io, and Chandler behind them. */
export async function startExtensionWorld(t, { flags = [] } = {}) {
  const [cluster, registry] = await Promise.all([
    startCluster({ controllerManager: false }),
    startRegistry(),
  ]);
  const proxy = await startProxy(registry.host);
  const mirrors = ["registry.example", "quay.io"].flatMap((from) => [
    "--registry-mirror",
    `${from}=${proxy.host}`,
  ]);
  const start = (options) =>
    startChandler({
      cluster,
      flags: [
        "--groups",
        "catalog,objectdeployment,extension",
        "--plain-http",
        proxy.host,
        ...mirrors,
        ...flags,
      ],
      ...options,
    });
  const { api } = cluster;
  const tools = extensionTools(api);
  const world = {
    ...tools,
    api,
    cluster,
    proxy,
    host: registry.host,
    chandler: await start(),
    kubelet: await runDeployments(api),
    /** Lists the image tags that the operator's deployment has had. */
    imagesOf: (name) =>
      world.kubelet.images.filter((image) => image.includes(`/${name}:`)).map((image) => image.split(":")[1]),
    exists: async (path) => (await api.request("GET", path)).status === 200,
    async continueOn(dataDir, options) {
      await world.chandler.stop();
      world.chandler = await start({ dataDir, port: world.chandler.port, ...options });
    },
    /** Serves one made-up package as the catalog of the same name. See `publishPackage`. CRDs are slow, so a version has one only if it gives `crd`. */
    async offer(name, versions) {
      const lean = Object.entries(versions).map(([version, options]) => [version, { crd: null, ...options }]);
      await tools.publish(
        registry.host,
        name,
        await publishPackage(registry.host, name, Object.fromEntries(lean)),
      );
    },
  };
  t.teardown(() => {
    world.kubelet.stop();
    return Promise.all([world.chandler.stop(), cluster.stop(), proxy.stop(), registry.stop()]);
  });
  await cluster.startControllerManager();
  return world;
}
