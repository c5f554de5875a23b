import { createReadStream } from "node:fs";
import { json } from "node:stream/consumers";
import { LRUCache } from "lru-cache";
import { yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { isMemoryLimitError, mebibyte, memoryShare } from "../../lib/memory/limit.ts";
import { withWorkerMemory } from "../../lib/memory/workers.ts";
import { ThreadPool } from "../../lib/threads/thread-pool.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import { unavailable } from "../generic/errors.ts";
import type { Row } from "../generic/kind.ts";
import { rowName } from "../generic/reads/view-rows.ts";
import { type CacheMetrics, registerCacheMetrics } from "../observability/cache-metrics.ts";
import { registerLimit } from "../observability/limit-metrics.ts";
import type { ClusterCatalog } from "./cluster-catalog.ts";
import { decodeIndex, type StoredIndex, specStart } from "./index-file.ts";
import type { tasks } from "./indexing-worker.ts";

type Section = "packages" | "channels" | "bundles";

/** A CatalogRow is a row of a catalog view, whose `spec` is an entry of the index. */
class CatalogRow implements Row {
  readonly name: string;

  constructor(
    readonly catalog: string,
    readonly entry: StoredIndex[Section][number],
  ) {
    const last = "bundle" in entry ? [entry.bundle] : "channel" in entry ? [entry.channel] : [];
    this.name = rowName(catalog, entry.package, ...last);
  }

  get fields(): object {
    return { spec: { catalog: this.catalog, ...this.entry } };
  }

  body(): string {
    return "bundle" in this.entry
      ? `{"spec":${specStart(this.catalog)}${this.entry.members.toString()}}`
      : JSON.stringify(this.fields);
  }
}

/** A LoadedCatalog holds one version of one catalog in memory. */
export class LoadedCatalog {
  readonly #rows = new Map<Section, Promise<Row[]>>();

  constructor(
    readonly name: string,
    readonly index: StoredIndex,
  ) {}

  /** Returns the rows sorted by name. */
  rows(section: Section): Promise<Row[]> {
    const rows = this.#rows.get(section) ?? this.#makeRows(section);
    this.#rows.set(section, rows);
    return rows;
  }

  async #makeRows(section: Section): Promise<Row[]> {
    const rows: Row[] = [];
    for (const entry of this.index[section]) {
      rows.push(new CatalogRow(this.name, entry));
      await yieldToEventLoop();
    }
    return rows.sort((a, b) => (a.name < b.name ? -1 : 1));
  }
}

/** Reserves what compiling a full-size catalog takes. Catalogs count as one tenant, which no namespace can be. */
export function withLoadMemory<R>(work: () => Promise<R>, signal?: AbortSignal): Promise<R> {
  return withWorkerMemory(128 * mebibyte, work, { tenant: "/catalogs", signal });
}

const cacheIdleMs = 10 * 60_000;
/** A watch compares two versions, while a paged list may still be reading a third. */
const versionsCached = 3;

/** CatalogContent reads published catalogs from the content store. */
export class CatalogContent {
  readonly store: ContentStore;
  readonly #indexVersion: string;
  readonly #indexers = new ThreadPool<typeof tasks>(new URL("./indexing-worker.js", import.meta.url), 1, 0);
  readonly #loaded = new LRUCache<string, LoadedCatalog, { name: string; digest: string }>({
    // The cache is measured in bytes of the stored indexes.
    maxSize: memoryShare("catalogs"),
    ttl: cacheIdleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    ignoreFetchAbort: true,
    fetchMethod: async (_key, _stale, { options, context: { name, digest } }) => {
      this.#metrics.misses++;
      const index = await this.#readOrBuildIndex(digest);
      const size = index.reduce((total, block) => total + block.length, 1);
      // An index that is larger than the cache stays in it alone, or every read would decode it again.
      options.size = Math.min(size, this.#loaded.maxSize);
      this.#makeRoomFor(name);
      return new LoadedCatalog(name, await decodeIndex(index));
    },
  });
  readonly #metrics: CacheMetrics = registerCacheMetrics("catalog", () => this.#loaded.calculatedSize);

  /** An index that was stored under another `indexVersion` is made again, from the content alone. */
  constructor(store: ContentStore, indexVersion: string) {
    this.store = store;
    this.#indexVersion = indexVersion;
    registerLimit("catalogs", () => ({ limit: this.#loaded.maxSize, used: this.#loaded.calculatedSize }));
  }

  /** Returns undefined while the catalog publishes nothing. */
  async load({ metadata: { name }, status }: ClusterCatalog): Promise<LoadedCatalog | undefined> {
    const digest = status?.contentDigest;
    if (!digest) return undefined;
    this.#metrics.lookups++;
    return this.#loaded.forceFetch(`${name} ${digest}`, { context: { name, digest } });
  }

  async rows(catalog: ClusterCatalog, section: Section): Promise<Row[]> {
    return (await this.load(catalog))?.rows(section) ?? [];
  }

  /** Returns the parsed document with this schema, package and name, if the catalog has one. */
  async document(
    catalog: ClusterCatalog,
    ...key: [schema: string, packageName: string, name: string]
  ): Promise<unknown> {
    const documents = (await this.load(catalog))?.index.documents;
    const [, , , start = 0, length = 0] =
      documents?.find((at) => key.every((part, index) => part === at[index])) ?? [];
    if (length === 0) return undefined;
    return this.store.use(catalog.status?.contentDigest ?? "", (path) =>
      json(createReadStream(path, { start, end: start + length - 1 })),
    );
  }

  saveIndex(digest: string, index: Uint8Array[]): Promise<void> {
    return this.store.writeIndex(digest, this.#indexVersion, index);
  }

  /** A catalog that changes often must not fill the cache with its past. */
  #makeRoomFor(name: string): void {
    const latestFirst = [...this.#loaded.entries()].filter(([, loaded]) => loaded.name === name);
    for (const [key] of latestFirst.slice(versionsCached - 1)) this.#loaded.delete(key);
  }

  #readOrBuildIndex(digest: string): Promise<Uint8Array[]> {
    return this.store.use(digest, async (path) => {
      const stored = await this.store.readIndex(digest, this.#indexVersion);
      if (stored) return stored;
      const index = await this.#indexers
        .use((thread) => withLoadMemory(() => thread.run("index", path)))
        .catch((error: unknown) => {
          throw isMemoryLimitError(error) ? unavailable(error.message) : error;
        });
      // A full disk must not fail a read; the index is then made again next time.
      await this.saveIndex(digest, index).catch(() => {});
      return index;
    });
  }
}
