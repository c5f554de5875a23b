import { randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import type { BundleSpec } from "../registry/catalog/catalog-bundle.ts";
import { clusterCatalogs } from "../registry/catalog/cluster-catalog.ts";
import type { KubeObject } from "../registry/generic/object-meta.ts";
import { timed, withConnections } from "./load.ts";
import type { Server } from "./servers.ts";
import { harness } from "./support.ts";

export const catalogPath = `/apis/${clusterCatalogs.apiVersion}`;

const copiesInFullSize = 18;

/** Makes a catalog with the program that lies beside the tests' sample data, if that is there. */
export async function growCatalog(size: number): Promise<string | undefined> {
  const program = join(harness.dataFolder, "../tools/grow-catalog");
  if (!existsSync(program)) return undefined;
  const folder = join(harness.scratch(), "catalog");
  await harness.run(process.execPath, [program, folder, String(size * copiesInFullSize)]);
  return folder;
}

export const flagsToRead = (folder: string | undefined): string[] =>
  folder ? ["--source-root", dirname(folder)] : [];

/** Returns the milliseconds from creating the ClusterCatalog "hub" until a watcher sees it ready. */
export function loadCatalog({ endpoint, api }: Server, folder: string): Promise<number> {
  const collection = `${catalogPath}/clustercatalogs`;
  return withConnections(endpoint, 1, (watcher) =>
    timed(async () => {
      await api.create(collection, {
        apiVersion: clusterCatalogs.apiVersion,
        kind: clusterCatalogs.kind,
        metadata: { name: "hub" },
        spec: { source: { type: "Directory", directory: { path: basename(folder) } } },
      });
      await new Promise<void>((resolve, reject) => {
        void watcher.watch(`${collection}?watch=true`, (line) => {
          if (line.includes('"type":"Ready","status":"True"')) resolve();
          else if (/"reason":"(Retrying|Blocked)"/.test(line.toString())) reject(new Error(line.toString()));
        });
      });
    }),
  );
}

/**
 * Returns the milliseconds from a change of the folder of "hub" until a watcher sees the new content.
 * It asks for a poll at once, because the wait for the next one is no part of a load.
 */
export async function reloadCatalog({ endpoint, api }: Server, change: () => void): Promise<number> {
  const collection = `${catalogPath}/clustercatalogs`;
  const { contentDigest } = (await api.get(`${collection}/hub`)).status as { contentDigest: string };
  return withConnections(endpoint, 1, (watcher) =>
    timed(async () => {
      const served = new Promise<void>((resolve, reject) => {
        void watcher.watch(`${collection}?watch=true`, (line) => {
          if (/"reason":"(Retrying|Blocked)"/.test(line.toString())) reject(new Error(line.toString()));
          else if (!line.includes(contentDigest)) resolve();
        });
      });
      change();
      const annotations = { "chandler.dev/refresh": randomUUID() };
      await Promise.all([served, api.patch(`${collection}/hub`, { metadata: { annotations } })]);
    }),
  );
}

export async function listBundles({ api }: Server): Promise<{ path: string; spec: BundleSpec }[]> {
  const collection = `${catalogPath}/catalogbundles`;
  const { items } = await api.get<{ items: (KubeObject & { spec: BundleSpec })[] }>(collection);
  return items.map(({ metadata, spec }) => ({ path: `${collection}/${metadata.name}`, spec }));
}
