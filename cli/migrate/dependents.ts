// Only a search of every kind can tell what the garbage collector would delete along with OLM's objects.
import { type ClusterClient, ClusterError, listPages, metadataOnly } from "../../cluster/client.ts";
import { basePath, groupOf, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import type { ObjectMeta } from "../../registry/generic/object-meta.ts";
import { olmGroup } from "../convert/olm.ts";

/** A dependent has an ownerReference to one of OLM's objects, or belongs to OLM by `keptFor`. */
export interface Dependent extends ObjectReference {
  path: string;
  metadata: ObjectMeta;
}

interface Resource {
  apiVersion: string;
  name: string;
  kind: string;
  verbs?: string[];
}

interface APIServiceSpec {
  group?: string;
  version: string;
  service?: object;
}

const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices";

/** Secrets of these types are OLM's records of what it applied, and may be deleted with OLM. */
const recordTypes = ["operatorframework.io/index.v1", `${olmGroup}/object-data`];

export const isInOlmGroup = ({ apiVersion }: { apiVersion: string }): boolean =>
  groupOf(apiVersion) === olmGroup;

export const ownerLabel = `${olmGroup}/owner-name`;

/** An object that Helm is told to keep names its extension in a label alone. */
export function keptFor({ labels, annotations }: ObjectMeta): string | undefined {
  return annotations?.["helm.sh/resource-policy"] === "keep" ? labels?.[ownerLabel] : undefined;
}

export async function findDependents(
  client: ClusterClient,
): Promise<{ dependents: Dependent[]; unsearched: string[] }> {
  const unsearched: string[] = [];
  const local = new Set(["v1"]);
  const { items } = await client.request<{ items: { spec: APIServiceSpec }[] }>("GET", apiServices);
  for (const { spec } of items) if (!spec.service) local.add(`${spec.group}/${spec.version}`);
  // An aggregated server that is down, or a conversion webhook, holds up no migration.
  const unlessDown = async <T>(apiVersion: string, what: string, reading: Promise<T[]>): Promise<T[]> => {
    try {
      return await reading;
    } catch (error) {
      const isForeign = !local.has(apiVersion) || /conversion webhook/.test((error as Error).message);
      if (!isForeign || !ClusterError.is(error, 404, 429, 500, 503)) throw error;
      unsearched.push(what);
      return [];
    }
  };
  const records = new Set<string | undefined>();
  for (const type of recordTypes)
    for await (const { uid } of iterateMetadata(client, "/api/v1/secrets", { fieldSelector: `type=${type}` }))
      records.add(uid);

  const { groups } = await client.request<{ groups: { versions: { groupVersion: string }[] }[] }>(
    "GET",
    "/apis",
  );
  const apiVersions = ["v1", ...groups.flatMap(({ versions }) => versions.map((one) => one.groupVersion))];
  const served = await inParallel(
    apiVersions.filter(
      (apiVersion) => !isInOlmGroup({ apiVersion }) && !groupOf(apiVersion).endsWith(".chandler.dev"),
    ),
    (apiVersion) => unlessDown(apiVersion, apiVersion, listResources(client, apiVersion)),
  );
  // The first version of each resource is the preferred one.
  const resources = new Map(
    served
      .flat()
      .toReversed()
      .map((one) => [`${groupOf(one.apiVersion)}/${one.name}`, one]),
  );
  const found = await inParallel([...resources.values()], (resource) =>
    unlessDown(
      resource.apiVersion,
      `${resource.name} of ${resource.apiVersion}`,
      listDependents(client, resource),
    ),
  );
  return { dependents: found.flat().filter(({ metadata }) => !records.has(metadata.uid)), unsearched };
}

async function listResources(client: ClusterClient, apiVersion: string): Promise<Resource[]> {
  const { resources } = await client.request<{ resources: Resource[] }>("GET", basePath(apiVersion));
  return resources
    .filter(({ name, verbs = [] }) => name !== "events" && verbs.includes("list") && verbs.includes("delete"))
    .map((resource) => ({ ...resource, apiVersion }));
}

async function listDependents(client: ClusterClient, resource: Resource): Promise<Dependent[]> {
  const { apiVersion, kind } = resource;
  const dependents: Dependent[] = [];
  for await (const metadata of iterateMetadata(client, `${basePath(apiVersion)}/${resource.name}`)) {
    if (!metadata.ownerReferences?.some(isInOlmGroup) && !keptFor(metadata)) continue;
    const { namespace, name } = metadata;
    const scope = namespace ? `/namespaces/${namespace}` : "";
    const path = `${basePath(apiVersion)}${scope}/${resource.name}/${encodeURIComponent(name)}`;
    dependents.push({ apiVersion, kind, namespace, name, path, metadata });
  }
  return dependents;
}

export async function* iterateMetadata(
  client: ClusterClient,
  path: string,
  query: Record<string, string> = {},
): AsyncIterable<ObjectMeta> {
  for await (const { items } of listPages<{ metadata: ObjectMeta }>(client, path, query, metadataOnly.list))
    for (const { metadata } of items ?? []) yield metadata;
}
