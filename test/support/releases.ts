// These helpers drive the release group in one namespace, and read its charts with the real helm.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { parseYamlDocuments } from "../../artifacts/formats/yaml/parse.ts";
import { conditionOf } from "./api.ts";
import { scratch, toolPath } from "./environment.ts";
import { run } from "./processes.ts";
import { OCI_MANIFEST } from "./registry.ts";

export const GROUP = "release.chandler.dev";

const plurals = {
  ComponentFeed: "componentfeeds",
  ComponentVersion: "componentversions",
  Profile: "profiles",
  ReferenceGrant: "referencegrants",
  Registry: "registries",
  RegistryBinding: "registrybindings",
  Release: "releases",
  ReleaseBinding: "releasebindings",
  ReleasePlan: "releaseplans",
  RenderTask: "rendertasks",
  Target: "targets",
  TargetRelease: "targetreleases",
};

export const versionSpec = (component, tag, chart) => ({
  componentRef: { name: component },
  tag,
  resources: { chart: { repository: `registry.example/charts/${component}`, tag, ...chart } },
  entrypoint: { resourceName: "chart", type: "helm" },
});

export function releaseClient(api, namespace = "default") {
  const path = (kind, name) =>
    `/apis/${GROUP}/v1alpha1/namespaces/${namespace}/${plurals[kind]}${name ? `/${name}` : ""}`;
  const client = {
    namespace,
    path,
    add: (kind, name, spec, metadata) =>
      api.create(path(kind), {
        apiVersion: `${GROUP}/v1alpha1`,
        kind,
        metadata: { name, ...metadata },
        spec,
      }),
    get: (kind, name) => api.get(path(kind, name)),
    list: async (kind) => (await api.get(path(kind))).items,
    names: async (kind) => (await client.list(kind)).map(({ metadata }) => metadata.name),
    change: (kind, name, spec) => api.patch(path(kind, name), { spec }),
    remove: (kind, name) => api.delete(path(kind, name)),
    gone: (kind, name) => api.gone(path(kind, name)),
    ready: (kind, name) => api.ready(path(kind, name)),
    until: (kind, name, test) => api.until(path(kind, name), test),
    /** Returns the object once a condition of its present generation has this reason. */
    says: (kind, name, reason, type = "Ready") =>
      api.until(
        path(kind, name),
        (object) =>
          conditionOf(object, type)?.reason === reason &&
          object.status.observedGeneration === object.metadata.generation,
        `${type}: ${reason}`,
      ),

    addVersion: (component, tag, chart) =>
      client.add("ComponentVersion", `${component}-${tag}`, versionSpec(component, tag, chart)),
    /** Creates the Registry "charts", and the Target "edge" that pushes to it. */
    async addTarget(hostname, registrySpec, targetSpec) {
      await client.add("Registry", "charts", { hostname, plainHTTP: true, ...registrySpec });
      await client.add("Target", "edge", { renderRegistryRef: { name: "charts" }, ...targetSpec });
    },
    bind: (name, targetRef = { name: "edge" }) =>
      client.add("ReleaseBinding", name, { releaseRef: { name }, targetRef }),
    /** Creates version 1.0.0 of a component, with a Release and a binding to "edge" of the same name. */
    async release(name, spec, chart) {
      await client.addVersion(name, "1.0.0", chart);
      await client.add("Release", name, { componentVersionRef: { name: `${name}-1.0.0` }, ...spec });
      await client.bind(name);
    },
    /** Lets `fromKind` of the client `other` refer to `toKind` here. */
    grant: (name, other, fromKind, toKind) =>
      client.add("ReferenceGrant", name, {
        from: [{ group: GROUP, kind: fromKind, namespace: other.namespace }],
        to: [{ group: GROUP, kind: toKind }],
      }),
    /** Returns the URL of the bootstrap chart of "edge", once that is pushed and no longer `earlier`. */
    async nextBootstrap(earlier) {
      const isNew = (target) =>
        conditionOf(target, "BootstrapReady")?.status === "True" && target.status.chartURL !== earlier;
      return (await client.until("Target", "edge", isNew)).status.chartURL;
    },
  };
  return client;
}

const splitUrl = (url) => /^oci:\/\/([^/]+)\/([^:]+):?(.*)$/.exec(url).slice(1);

/** Lists the tags in the repository of an oci:// URL. */
export async function tagsOf(url) {
  const [host, repository] = splitUrl(url);
  const { body } = await request(`http://${host}/v2/${repository}/tags/list`, { reset: true });
  return (await body.json()).tags ?? [];
}

export async function digestAt(url) {
  const [host, repository, tag] = splitUrl(url);
  const { headers } = await request(`http://${host}/v2/${repository}/manifests/${tag}`, {
    method: "HEAD",
    headers: { accept: OCI_MANIFEST },
  });
  return headers["docker-content-digest"];
}

let helmHome;

export function helm(...args) {
  helmHome ??= scratch();
  const env = { HOME: helmHome, KUBECONFIG: join(helmHome, "no-cluster") };
  return run(toolPath("helm"), args, { env });
}

/** Returns the archive that `helm pull` gives for an oci:// URL with a tag. */
export async function helmPull(url) {
  const [host, repository, tag] = splitUrl(url);
  const folder = scratch();
  await helm("pull", `oci://${host}/${repository}`, "--version", tag, "--plain-http", "-d", folder);
  return join(folder, readdirSync(folder)[0]);
}

/** Returns the objects that `helm template` makes of an archive, in lists by kind. */
export async function helmTemplate(archive, name = "boot") {
  const output = await helm("template", name, archive, "--namespace", "flux-system");
  const objects = { OCIRepository: [], HelmRelease: [], ConfigMap: [] };
  for (const object of parseYamlDocuments(output).filter(Boolean)) objects[object.kind].push(object);
  return objects;
}

export async function objectsAt(url, name) {
  return helmTemplate(await helmPull(url), name);
}

/** Returns the URL of each release chart in a bootstrap chart, by unique name. */
export async function releasesAt(url) {
  return Object.fromEntries(
    (await objectsAt(url)).OCIRepository.map(({ metadata, spec }) => [
      metadata.annotations["chandler.dev/release"],
      `${spec.url}:${spec.ref.semver}`,
    ]),
  );
}

export const manifestPushes = (proxy) =>
  proxy.requests
    .filter(({ method, url }) => method === "PUT" && url.includes("/manifests/"))
    .map(({ url }) => url);
