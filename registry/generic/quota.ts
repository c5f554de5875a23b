import { LRUCache } from "lru-cache";
import { ReasonError } from "../../lib/errors/reason-error.ts";
import { describeMemoryLimit, memoryShare } from "../../lib/memory/limit.ts";
import type { ContentStore } from "../../storage/content-store.ts";
import type { Entry, LogReader } from "../../storage/log.ts";
import { countRefusal, registerLimit } from "../observability/limit-metrics.ts";
import { AdmissionError, resourceName } from "./errors.ts";
import type { StoredKind } from "./kind.ts";
import type { KubeObject } from "./object-meta.ts";
import { keyPrefix, keyPrefixOf, objectKey, StoredItem } from "./reads/item.ts";
import { measureGrowth, Tally, type Usage } from "./usage.ts";

export interface QuotaOptions {
  /** One namespace may hold this many bytes of objects and content. The default is a quarter of the store's cap. */
  namespaceQuota?: number;
  /** Without a content store, only objects are counted. */
  content?: Pick<ContentStore, "sizeOf">;
}

class NamespaceFullError extends AdmissionError {}

/** A Quota counts what each namespace and the whole store hold, and refuses the writes that would pass a limit. */
export class Quota {
  readonly namespaceQuota: number;
  readonly storeCap = memoryShare("objects");
  readonly #log: LogReader;
  readonly #content: QuotaOptions["content"];
  readonly #kindsWithContent: Map<string, StoredKind>;
  /** These namespaces have just had no room for a create with a body of this size. */
  readonly #refusedBodies = new LRUCache<string, number>({ max: 1000, ttl: 10_000 });
  #tally: Tally | undefined;

  constructor(log: LogReader, kinds: StoredKind[], { namespaceQuota, content }: QuotaOptions) {
    this.namespaceQuota = namespaceQuota ?? Math.floor(this.storeCap / 4);
    this.#log = log;
    this.#content = content;
    const withContent = kinds.filter((kind) => kind.namespaced && "content" in kind);
    this.#kindsWithContent = new Map(withContent.map((kind) => [keyPrefix(kind), kind]));
    log.subscribe((changes) => {
      if (changes.length === 0) this.#tally = undefined;
      for (const { key, previous, current } of changes)
        if (this.#tally) this.#count(this.#tally, key, previous, current);
    });
    registerLimit("objects", () => ({ limit: this.storeCap, used: this.#current.totalMemory }));
  }

  /** Counting starts at the first need, so that a restart does not wait for it. */
  get #current(): Tally {
    if (this.#tally) return this.#tally;
    const tally = (this.#tally = new Tally());
    for (const entry of this.#log.range("")) this.#count(tally, entry.key, undefined, entry);
    return tally;
  }

  /** Throws unless the entry fits in place of the stored one. Its room is kept until the release is called. */
  async reserve(kind: StoredKind, entry: Entry): Promise<() => void> {
    const namespace = namespaceOf(entry.key);
    const contentBytes = await this.#contentBytes(namespace);
    const tally = this.#current;
    const growth = measureGrowth(this.#log.get(entry.key), entry);
    const excess = namespace && this.#findExcess(tally.usage(namespace), growth, contentBytes);
    if (excess) {
      countRefusal("namespace_quota");
      const { name } = new StoredItem(entry);
      const message = `${resourceName(kind)} "${name}" is forbidden: ${excess}; ${remedy}`;
      throw new NamespaceFullError("Forbidden", message, { name, group: kind.group, kind: kind.plural });
    }
    if (growth.memory > 0 && tally.totalMemory + growth.memory > this.storeCap) {
      countRefusal("objects");
      const message = `the store is full: its objects take ${tally.totalMemory} of the ${this.storeCap} bytes that ${describeMemoryLimit()} allows them; delete objects, or raise that limit`;
      throw new AdmissionError("InsufficientStorage", message);
    }
    const [bytes, memory] = [Math.max(0, growth.bytes), Math.max(0, growth.memory)];
    tally.add(namespace, { bytes, memory });
    return () => tally.add(namespace, { bytes: -bytes, memory: -memory });
  }

  /**
   * Only a whole write shows how large an object is, and that is costly for a large one. So after a refusal,
   * bodies that are no smaller are refused unread for a few seconds, or until the namespace frees room.
   */
  async guardLargeCreate<T>(namespace: string, bodyBytes: number, create: () => Promise<T>): Promise<T> {
    // Bodies of one series differ a little, by their names.
    if (bodyBytes >= 0.99 * (this.#refusedBodies.get(namespace) ?? Infinity)) {
      countRefusal("namespace_quota");
      const why = `an object of this size has just been refused, limited: ${this.namespaceQuota} bytes`;
      throw new AdmissionError("Forbidden", `exceeded --namespace-quota: ${why}; ${remedy}`);
    }
    try {
      return await create();
    } catch (error) {
      if (error instanceof NamespaceFullError) this.#refusedBodies.set(namespace, bodyBytes);
      throw error;
    }
  }

  #findExcess(usage: Usage, growth: Usage, contentBytes: number): string | undefined {
    const used = usage.bytes + contentBytes;
    if (growth.bytes > 0 && used + growth.bytes > this.namespaceQuota)
      return this.#describe(growth.bytes, used);
    // Small objects take many times their JSON, and one namespace must not fill the store with them.
    if (growth.memory <= 0 || usage.memory + growth.memory <= this.#namespaceMemory) return undefined;
    return `exceeded --namespace-quota: the namespace's objects take ${usage.memory} bytes of memory, limited: ${this.#namespaceMemory} bytes`;
  }

  get #namespaceMemory(): number {
    return Math.max(this.namespaceQuota, Math.floor(this.storeCap / 4));
  }

  #describe(requested: number, used: number): string {
    return `exceeded --namespace-quota: requested: ${requested} bytes, used: ${used} bytes, limited: ${this.namespaceQuota} bytes`;
  }

  /** Returns how large the content may be that `object` publishes next. Content that its namespace holds always fits. */
  async contentRoom(kind: StoredKind, { metadata: { namespace, name } }: KubeObject): Promise<number> {
    if (!namespace) return Infinity;
    const { bytes } = this.#current.usage(namespace);
    const held = await this.#sizes(this.#current.digests(namespace));
    const others = await this.#sizes(
      this.#current.digests(namespace, keyPrefix(kind) + objectKey(namespace, name)),
    );
    return held.reduce((room, size) => Math.max(room, size), this.namespaceQuota - bytes - sum(others));
  }

  /** Throws a ReasonError unless `object` may publish the digest, which then counts until the object's next write. */
  async checkContent(
    kind: StoredKind,
    { metadata: { namespace, name } }: KubeObject,
    digest: string,
  ): Promise<void> {
    if (!namespace) return;
    const key = keyPrefix(kind) + objectKey(namespace, name);
    const tally = this.#current;
    const [before, others] = [tally.digests(namespace), tally.digests(namespace, key)];
    const own = tally.published(namespace, key);
    // The digest counts before it is checked, so that two loads which end together cannot both take the last room.
    tally.publish(namespace, key, [digest]);
    if (before.includes(digest)) return;
    const [size = 0, ...otherSizes] = await this.#sizes([digest, ...others]);
    const used = tally.usage(namespace).bytes + sum(otherSizes);
    if (used + size <= this.namespaceQuota || sum(otherSizes) + size <= sum(await this.#sizes(before)))
      return;
    if (tally.published(namespace, key)[0] === digest) tally.publish(namespace, key, own);
    countRefusal("namespace_quota");
    throw new ReasonError("QuotaExceeded", `${this.#describe(size, used)}; ${remedy}`);
  }

  /** Returns the share of its quota that each namespace uses, where 1 is all of it. */
  async usedShares(): Promise<Map<string, number>> {
    const shares = new Map<string, number>();
    for (const [namespace, { bytes, memory }] of [...this.#current.namespaces]) {
      const used = bytes + (await this.#contentBytes(namespace));
      if (namespace)
        shares.set(namespace, Math.max(used / this.namespaceQuota, memory / this.#namespaceMemory));
    }
    return shares;
  }

  #contentBytes(namespace: string): Promise<number> | number {
    const content = this.#current.content.get(namespace);
    if (!content) return 0;
    return (content.bytes ??= this.#sizes(this.#current.digests(namespace)).then((sizes) => {
      // A replica may not have its copy yet, and lost content comes back, so a missing file is looked for again.
      if (sizes.includes(0)) setTimeout(() => delete content.bytes, 10_000).unref();
      return sum(sizes);
    }));
  }

  #sizes(digests: string[]): Promise<number[]> {
    return Promise.all(
      digests.map(async (digest) => (await this.#content?.sizeOf(digest).catch(() => 0)) ?? 0),
    );
  }

  #count(tally: Tally, key: string, previous: Entry | undefined, current: Entry | undefined): void {
    const namespace = namespaceOf(key);
    const growth = measureGrowth(previous, current);
    tally.add(namespace, growth);
    if (growth.bytes < 0) this.#refusedBodies.delete(namespace);
    const kind = this.#kindsWithContent.get(keyPrefixOf(key));
    if (!kind) return;
    const digests = current && kind.content?.(StoredItem.of(current).object);
    tally.publish(namespace, key, digests?.filter((digest) => digest !== undefined) ?? []);
  }
}

const remedy = "delete what the namespace no longer needs, or ask for a higher quota";

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);
const namespaceOf = (key: string): string => key.split("/", 3)[2] ?? "";
