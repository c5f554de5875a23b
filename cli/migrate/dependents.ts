// Only a search of every kind can tell what the garbage collector would delete along with OLM's objects.
import { type ClusterClient, ClusterError, listPages, metadataOnly } from "../../cluster/client.ts";
import { basePath, groupOf, type ObjectReference } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import type { JsonObject } from "../../lib/json/object.ts";
import type { ObjectMeta } from "../../registry/generic/object-meta.ts";

/** A dependent has an ownerReference to one of OLM's objects, or bears another mark of OLM's. */
export interface Dependent extends ObjectReference {
  path: string;
  metadata: ObjectMeta;
}

export interface OlmObject<Status = JsonObject> {
  path: string;
  object: { kind: string; metadata: ObjectMeta; spec: JsonObject; status?: Status };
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

export interface Search {
  dependents: Dependent[];
  /** These APIs are down, and may hold more dependents. */
  unsearched: string[];
}

export const apiServices = "/apis/apiregistration.k8s.io/v1/apiservices";

export const ownersIn = (
  group: string,
  { ownerReferences = [] }: ObjectMeta,
): NonNullable<ObjectMeta["ownerReferences"]> =>
  ownerReferences.filter(({ apiVersion }) => groupOf(apiVersion) === group);

/** Finds the objects outside OLM's API group that have an owner in it, or for which `isMarked` holds. */
export async function findDependents(
  client: ClusterClient,
  group: string,
  isMarked: (metadata: ObjectMeta) => boolean,
): Promise<Search> {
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

  const { groups } = await client.request<{ groups: { versions: { groupVersion: string }[] }[] }>(
    "GET",
    "/apis",
  );
  const apiVersions = ["v1", ...groups.flatMap(({ versions }) => versions.map((one) => one.groupVersion))];
  const served = await inParallel(
    apiVersions.filter(
      (apiVersion) => ![group, "chandler.dev"].some((one) => `.${groupOf(apiVersion)}`.endsWith(`.${one}`)),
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
      listDependents(
        client,
        resource,
        (metadata) => ownersIn(group, metadata).length > 0 || isMarked(metadata),
      ),
    ),
  );
  return { dependents: found.flat(), unsearched };
}

async function listResources(client: ClusterClient, apiVersion: string): Promise<Resource[]> {
  const { resources } = await client.request<{ resources: Resource[] }>("GET", basePath(apiVersion));
  return resources
    .filter(({ name, verbs = [] }) => name !== "events" && verbs.includes("list") && verbs.includes("delete"))
    .map((resource) => ({ ...resource, apiVersion }));
}

async function listDependents(
  client: ClusterClient,
  resource: Resource,
  isDependent: (metadata: ObjectMeta) => boolean,
): Promise<Dependent[]> {
  const { apiVersion, kind } = resource;
  const dependents: Dependent[] = [];
  for await (const metadata of iterateMetadata(client, `${basePath(apiVersion)}/${resource.name}`)) {
    if (!isDependent(metadata)) continue;
    const { namespace, name } = metadata;
    const path = pathOf(apiVersion, resource.name, metadata);
    dependents.push({ apiVersion, kind, namespace, name, path, metadata });
  }
  return dependents;
}

function pathOf(apiVersion: string, plural: string, { namespace, name }: ObjectMeta): string {
  const scope = namespace ? `/namespaces/${namespace}` : "";
  return `${basePath(apiVersion)}${scope}/${plural}/${encodeURIComponent(name)}`;
}

/** Lists nothing for a kind that this release of OLM does not have. */
export async function listOlmObjects<Status>(
  client: ClusterClient,
  apiVersion: string,
  plural: string,
  query: Record<string, string> = {},
): Promise<OlmObject<Status>[]> {
  const objects: OlmObject<Status>["object"][] = [];
  try {
    const collection = `${basePath(apiVersion)}/${plural}`;
    for await (const { items } of listPages<(typeof objects)[number]>(client, collection, query))
      objects.push(...(items ?? []));
  } catch (error) {
    if (!ClusterError.is(error, 404)) throw error;
  }
  return objects.map((object) => ({ path: pathOf(apiVersion, plural, object.metadata), object }));
}

export async function* iterateMetadata(
  client: ClusterClient,
  path: string,
  query: Record<string, string> = {},
): AsyncIterable<ObjectMeta> {
  for await (const { items } of listPages<{ metadata: ObjectMeta }>(client, path, query, metadataOnly.list))
    for (const { metadata } of items ?? []) yield metadata;
}
