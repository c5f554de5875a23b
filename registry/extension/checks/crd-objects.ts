// This file reads and rewrites the custom resources of one CRD.
import { type ClusterClient, ClusterError, type ClusterObject } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import { nameObject } from "./crd-messages.ts";
import { type Definition, findStorageVersion, findVersion, hasConverter } from "./crd-safety.ts";

/** The serving thread parses each page, so pages are small. */
const pageSize = 100;

export interface CustomResources {
  client: ClusterClient;
  crd: Definition;
  /** This is undefined when the CRD serves no version. */
  version: string | undefined;
  signal?: AbortSignal;
}

/** Chooses the version to read objects in: the wanted one, else the storage version, else any that is served. */
export function chooseServedVersion(crd: Definition, wanted?: string): string | undefined {
  const candidates = [findVersion(crd, wanted), findStorageVersion(crd), ...(crd.spec?.versions ?? [])];
  return candidates.find((version) => version?.served)?.name;
}

function toPath({ crd: { spec }, version }: CustomResources, namespace?: string): string {
  if (!version) throw new ClusterError(404, "the CRD serves no version");
  return `/apis/${spec?.group}/${version}${namespace ? `/namespaces/${namespace}` : ""}/${spec?.names?.plural}`;
}

export async function* listPages(resources: CustomResources): AsyncGenerator<ClusterObject[]> {
  let token: string | undefined = "";
  do {
    resources.signal?.throwIfAborted();
    const query: string = new URLSearchParams({ limit: String(pageSize), continue: token }).toString();
    const page = await resources.client.request<{ items: ClusterObject[]; metadata: { continue?: string } }>(
      "GET",
      `${toPath(resources)}?${query}`,
    );
    if (page.items.length > 0) yield page.items;
    token = page.metadata.continue;
  } while (token);
}

export async function hasObjects(resources: CustomResources): Promise<boolean> {
  return !(await listPages(resources).next()).done;
}

/**
 * Has the cluster store each object again, in the storage version and with its defaults. An empty patch
 * does that without sending the object back, so it cannot undo a concurrent write. Throws a ClusterError.
 */
export async function rewriteObjects(resources: CustomResources, isDryRun: boolean): Promise<number> {
  const { client, crd, version, signal } = resources;
  const storage = findStorageVersion(crd)?.name;
  let count = 0;
  for await (const page of listPages(resources)) {
    if (version !== storage && !hasConverter(crd))
      throw new ClusterError(
        422,
        `the storage version ${storage} is not served, and a write in another version could prune fields`,
      );
    await inParallel(page, async (object) => {
      signal?.throwIfAborted();
      const { namespace, name } = object.metadata;
      const path = `${toPath(resources, namespace)}/${encodeURIComponent(name)}?fieldManager=chandler${isDryRun ? "&dryRun=All" : ""}`;
      await client
        .request("PATCH", path, { body: {}, contentType: "application/merge-patch+json" })
        .catch((error: unknown) => {
          // A 404 for the object means that it was deleted meanwhile.
          if (ClusterError.is(error, 404) && (error as Error).message.includes(`"${name}"`)) return;
          throw ClusterError.isAnswer(error)
            ? new ClusterError(error.code, `${nameObject(object)}: ${error.message}`)
            : error;
        });
    });
    count += page.length;
  }
  return count;
}
