// Both sides are given the same stored objects: Discoveries of 1 KB, ten to a label.
import type { KubeObject, ListMeta } from "../registry/generic/object-meta.ts";
import type { Request } from "./connection.ts";
import { drive, type Load, measureLatency, poll, range } from "./load.ts";
import type { Server } from "./servers.ts";

export const clients = 32;
const perLabel = 10;

export const nameAt = (index: number): string => `question-${String(index).padStart(6, "0")}`;

export function listPaths({ collection }: Server, count: number): string[] {
  return range(count).map((index) => `${collection}/${nameAt(index)}`);
}

export function creation(
  { apiVersion, collection }: Pick<Server, "apiVersion" | "collection">,
  index: number,
): Request {
  const object = {
    apiVersion,
    kind: "Discovery",
    metadata: {
      name: nameAt(index),
      labels: { team: `team-${Math.floor(index / perLabel)}`, tier: "backend" },
      annotations: { "example.org/purpose": `${index}: ${"Finds the images to mirror. ".repeat(18)}` },
    },
    spec: {
      componentRef: { name: "platform" },
      componentSelector: { matchLabels: { stage: "production" } },
      resourceSelector: { matchIdentity: { name: `image-${index}` } },
      discoveryFields: {
        component: "component.name",
        version: "component.version",
        image: "resource.access.imageReference",
      },
    },
  };
  return { method: "POST", path: collection, body: JSON.stringify(object) };
}

/** Creates the objects numbered from `start` up to `end`. */
export function create(server: Server, start: number, end: number): Promise<Load> {
  return drive(server.endpoint, clients, (index) =>
    start + index < end ? creation(server, start + index) : undefined,
  );
}

/** Waits until Chandler's controller, which works in order, has written the last status, and returns it. */
export async function reconciled({ api, collection }: Server, count: number): Promise<object> {
  let status: { observedGeneration?: number } = {};
  await poll("the last status", async () => {
    ({ status } = await api.get<{ status: typeof status }>(`${collection}/${nameAt(count - 1)}`));
    return status.observedGeneration === 1;
  });
  return status;
}

export function mergePatch(path: string, patch: object): Request {
  return { method: "PATCH", path, type: "application/merge-patch+json", body: JSON.stringify(patch) };
}

/** Returns a status update for each object, in order. An update costs the peer less than a patch. */
export async function statusUpdates(
  { api, collection }: Server,
  statusAt: (index: number) => object,
): Promise<Request[]> {
  const objects: KubeObject[] = [];
  for (let token: string | undefined = ""; token !== undefined; ) {
    const page: { metadata: ListMeta; items: KubeObject[] } = await api.get(
      `${collection}?limit=500&continue=${token}`,
    );
    objects.push(...page.items);
    token = page.metadata.continue || undefined;
  }
  return objects.map((object, index) => ({
    method: "PUT",
    path: `${collection}/${object.metadata.name}/status`,
    body: JSON.stringify({ ...object, status: statusAt(index) }),
  }));
}

function listTime(server: Server, query: string, times: number, count: number): Promise<number> {
  const request = { path: `${server.collection}?${query}${server.fromCache}` };
  return measureLatency<{ items: KubeObject[] }>(
    server.endpoint,
    request,
    times,
    ({ items }) => items.length === count,
  );
}

export const wholeListTime = (server: Server, count: number): Promise<number> =>
  listTime(server, "", 3, count);

export const labelListTime = (server: Server): Promise<number> =>
  listTime(server, "labelSelector=team%3Dteam-500&", 100, perLabel);

export async function getRevision({ api, collection }: Server): Promise<string> {
  return (await api.get(`${collection}?limit=1`)).metadata.resourceVersion ?? "";
}
