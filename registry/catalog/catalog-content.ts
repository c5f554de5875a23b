import { close, createReadStream, openSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { LRUCache } from "lru-cache";
import { readOutlines, readSeal, verifyIndex } from "../../artifacts/sources/fbc/index-file.ts";
import { BlockReader, DamagedBlockError } from "../../lib/files/blocks.ts";
import { isMemoryLimitError, mebibyte, memoryShare } from "../../lib/memory/limit.ts";
import { ThreadPool } from "../../lib/threads/thread-pool.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import { ignoreMissing } from "../../storage/durable-files.ts";
import { unavailable } from "../generic/errors.ts";
import type { Row } from "../generic/kind.ts";
import { type CacheMetrics, registerCacheMetrics } from "../observability/cache-metrics.ts";
import { registerLimit } from "../observability/limit-metrics.ts";
import type { ClusterCatalog } from "./cluster-catalog.ts";
import type { tasks } from "./indexing-worker.ts";
import { withLoadMemory } from "./load-memory.ts";
import { type BlockCache, LoadedCatalog, type ViewSection } from "./loaded-catalog.ts";

/** The blocks that were parsed last are kept, up to this much of their JSON. */
const blockCacheBytes = 8 * mebibyte;
/** The name and the place of a view's row take about this much memory. */
const rowBytes = 250;
const cacheIdleMs = 10 * 60_000;
/** A watch compares two versions, while a paged list may still be reading a third. */
const versionsCached = 3;

/** A read may outlast a catalog's place in the cache, so an index file stays open while anything refers to it. */
const openFiles = new FinalizationRegistry<number>((descriptor) => close(descriptor, () => {}));

/** CatalogContent reads published catalogs from the content store. */
export class CatalogContent {
  readonly store: ContentStore;
  readonly indexVersion: string;
  readonly #blocks: BlockCache = new LRUCache({ maxSize: blockCacheBytes });
  readonly #indexers = new ThreadPool<typeof tasks>(new URL("./indexing-worker.js", import.meta.url), 1, 0);
  readonly #loaded = new LRUCache<string, LoadedCatalog, { name: string; digest: string }>({
    maxSize: memoryShare("catalogs") - blockCacheBytes,
    ttl: cacheIdleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    ignoreFetchAbort: true,
    fetchMethod: async (key, _stale, { options, context: { name, digest } }) => {
      this.#metrics.misses++;
      const { file, bytesHeld } = await this.#openIndex(digest);
      const seal = readSeal(file, this.indexVersion);
      const outlines = await readOutlines(file, seal);
      // A catalog that is larger than the cache stays in it alone, or every read would open it again.
      const size = 1 + bytesHeld + seal.outlines[1] + seal.documentCount * rowBytes;
      options.size = Math.min(size, this.#loaded.maxSize);
      this.#makeRoomFor(name);
      const onDamage = (): void => {
        if (this.#loaded.peek(key) === loaded) this.#loaded.delete(key);
      };
      const loaded = new LoadedCatalog(name, outlines, seal.streamBytes, {
        file,
        cache: this.#blocks,
        onDamage,
      });
      return loaded;
    },
  });
  readonly #countBytes = (): number => this.#loaded.calculatedSize + this.#blocks.calculatedSize;
  readonly #metrics: CacheMetrics = registerCacheMetrics("catalog", this.#countBytes);

  /** An index that was stored under another `indexVersion` is made again, from the content alone. */
  constructor(store: ContentStore, indexVersion: string) {
    this.store = store;
    this.indexVersion = indexVersion;
    registerLimit("catalogs", () => ({ limit: memoryShare("catalogs"), used: this.#countBytes() }));
  }

  /** Returns undefined while the catalog publishes nothing. */
  async load({ metadata: { name }, status }: ClusterCatalog): Promise<LoadedCatalog | undefined> {
    const digest = status?.contentDigest;
    if (!digest) return undefined;
    this.#metrics.lookups++;
    return this.#loaded.forceFetch(`${name} ${digest}`, { context: { name, digest } });
  }

  async rows(catalog: ClusterCatalog, section: ViewSection): Promise<Row[]> {
    return (await this.load(catalog))?.rows(section) ?? [];
  }

  /** Returns the parsed document with this schema, package and name, if the catalog has one. */
  async document(
    catalog: ClusterCatalog,
    ...key: [schema: string, packageName: string, name: string]
  ): Promise<unknown> {
    const [, , , start = 0, length = 0] = (await this.load(catalog))?.findDocument(...key) ?? [];
    if (length === 0) return undefined;
    return this.store.use(catalog.status?.contentDigest ?? "", (path) =>
      json(createReadStream(path, { start, end: start + length - 1 })),
    );
  }

  /** A catalog that changes often must not fill the cache with its past. */
  #makeRoomFor(name: string): void {
    const latestFirst = [...this.#loaded.entries()].filter(([, loaded]) => loaded.name === name);
    for (const [key] of latestFirst.slice(versionsCached - 1)) this.#loaded.delete(key);
  }

  /** Opens the stored index, or else builds it again. `bytesHeld` is the memory that it takes. */
  #openIndex(digest: string): Promise<{ file: BlockReader; bytesHeld: number }> {
    return this.store.use(digest, async (streamFile) => {
      let file = await this.#openStoredIndex(digest);
      if (file) return { file, bytesHeld: 0 };
      const [index] = await this.#indexers
        .use((thread) =>
          withLoadMemory(() => thread.run("index", { streamFile, version: this.indexVersion })),
        )
        .catch((error: unknown) => {
          throw isMemoryLimitError(error) ? unavailable(error.message) : error;
        });
      const { buffer, length } = index as Uint8Array;
      const bytes = Buffer.from(buffer, 0, length);
      // A full disk must not fail a read. The index then stays in memory, and is made again next time.
      await this.#saveIndex(digest, bytes).catch(() => {});
      file = await this.#openStoredIndex(digest);
      return file ? { file, bytesHeld: 0 } : { file: new BlockReader(bytes), bytesHeld: length };
    });
  }

  /** Returns undefined unless an undamaged index was stored under the same version. */
  async #openStoredIndex(digest: string): Promise<BlockReader | undefined> {
    try {
      const descriptor = openSync(this.store.indexPathOf(digest), "r");
      const file = new BlockReader(descriptor);
      openFiles.register(file, descriptor);
      await verifyIndex(file, readSeal(file, this.indexVersion));
      return file;
    } catch (error) {
      return error instanceof DamagedBlockError ? undefined : ignoreMissing(error as NodeJS.ErrnoException);
    }
  }

  #saveIndex(digest: string, bytes: Buffer): Promise<void> {
    return this.store.stage(async ({ folder }) => {
      await writeFile(join(folder, "index"), bytes);
      await this.store.commitIndex(join(folder, "index"), digest);
    });
  }
}
