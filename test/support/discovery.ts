// These helpers take the steps that the discovery tests repeat, in one namespace.
import { generateKeyPairSync } from "node:crypto";
import { conditionOf, discoveryPath } from "./api.ts";
import { manifests } from "./chandler.ts";
import { descriptor, pushComponent, referenceTo } from "./ocm.ts";

export const registrySpec = (host, subPath) => ({ type: "OCIRegistry", baseUrl: host, subPath });

export const versionsOnly = { discoveryFields: { name: "component.name", version: "component.version" } };

/** Makes a key pair, whose `value` is the public key as spec.verify takes it. */
export function signingKey() {
  const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
  const pem = publicKey.export({ type: "spki", format: "pem" });
  return { privateKey, pem, value: Buffer.from(pem).toString("base64") };
}

/** Builds a descriptor that references each of `children`, with its digest. */
export const parentOf = (name, version, children = [], fields = {}) =>
  descriptor({
    name,
    version,
    references: children.map((child, index) => referenceTo(child, `child-${index}`)),
    ...fields,
  });

export async function pushAll(host, documents, options) {
  for (const document of documents) await pushComponent(host, document, options);
}

export function discoveryClient(api, namespace = "default") {
  const base = discoveryPath(namespace);
  const pathOf = (plural) => (name) => `${base}/${plural}/${name}`;
  const client = {
    base,
    repository: pathOf("repositories"),
    component: pathOf("components"),
    discovery: pathOf("discoveries"),
    result: pathOf("discoveryresults"),

    addRepository: (name, repositorySpec, spec) =>
      api.create(
        `${base}/repositories`,
        manifests.repository(name, { repositorySpec, interval: "1h", ...spec }),
      ),
    /** Follows any version of `component` from the Repository named "registry", unless `spec` says otherwise. */
    addComponent: (name, component, spec) =>
      api.create(
        `${base}/components`,
        manifests.component(name, {
          repositoryRef: { name: "registry" },
          component,
          semver: "*",
          interval: "1h",
          ...spec,
        }),
      ),
    addDiscovery: (name, component, question, metadata) =>
      api.create(
        `${base}/discoveries`,
        manifests.discovery(name, { componentRef: { name: component }, ...question }, metadata),
      ),
    /** Adds a Component, and returns it once it is ready. */
    async resolve(name, component, spec) {
      await client.addComponent(name, component, spec);
      return api.ready(client.component(name));
    },
    /** Changes a Component's spec, and returns it once it is ready. */
    async change(name, spec) {
      await api.patch(client.component(name), { spec });
      return api.ready(client.component(name));
    },
    reaches: (name, version) =>
      api.until(client.component(name), ({ status }) => status.component?.version === version, version),
    /** Returns the object's Ready condition once that is false for `reason` in the current generation. */
    async failure(path, reason) {
      const object = await api.until(
        path,
        (object) =>
          conditionOf(object, "Ready")?.reason === reason &&
          object.status.observedGeneration === object.metadata.generation,
        reason,
      );
      return conditionOf(object, "Ready");
    },
    /** Returns the status of a DiscoveryQuery. */
    async ask(component, question) {
      const query = manifests.discoveryQuery(undefined, { componentRef: { name: component }, ...question });
      return (await api.create(`${base}/discoveryqueries`, query)).status;
    },
    /** Returns each selected component as NAME:VERSION. */
    async selected(component, selectors) {
      const { results, error } = await client.ask(component, { ...selectors, ...versionsOnly });
      return results?.map(({ name, version }) => `${name}:${version}`) ?? error;
    },
  };
  return client;
}
