import { LRUCache } from "lru-cache";
import { jsonEqual } from "../../../lib/json/deep.ts";
import type { JsonObject } from "../../../lib/json/object.ts";
import type { Entry } from "../../../storage/log.ts";
import type { StoredKind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";
import type { Pieces } from "../pieces.ts";
import type { Labels } from "../selectors/labels.ts";
import type { Selectable } from "../selectors/selection.ts";
import { estimateParsedBytes, maxResidentBytes, parseLazily, stringifyLazily } from "./large-objects.ts";

/** An Item is an object on its way to a client. Most replies need only its JSON, and never parse it. */
export interface Item<T extends KubeObject = KubeObject> {
  /** The JSON is in pieces that point into the log or a cache, so that no reader holds a copy. */
  readonly pieces: Pieces;
  /** Readers share the object: copy it before changing it. */
  readonly object: T;
  readonly metadata: T["metadata"];
  /** The `object` of a brief item has only what its columns read. */
  readonly isBrief?: boolean;
}

/** These keys order objects as Kubernetes does. */
export const objectKey = (namespace: string, name: string): string => `${namespace}/${name}`;

export const keyPrefix = (kind: StoredKind): string => `${kind.group}/${kind.plural}/`;

export const keyPrefixOf = (key: string): string => key.slice(0, key.indexOf("/", key.indexOf("/") + 1) + 1);

/** Stored JSON has `metadata` as its first object and no resourceVersion, which is spliced in on the way out. */
export function encodeObject({ apiVersion, kind, metadata, ...rest }: KubeObject, live?: StoredItem): string {
  const { resourceVersion: _, ...stored } = metadata;
  // What is left as it was in a large object is copied, down to the fieldsV1 of each manager.
  return stringifyLazily({ apiVersion, kind, metadata: stored, ...rest }, live?.isLarge ? 4 : 0);
}

const lastFields = new LRUCache<string, JsonObject>({ max: 16 });

/** Objects that one writer made tend to have equal field sets, which are large, so they share one copy. */
function withSharedFields<T extends KubeObject>(object: T): T {
  for (const entry of object.metadata.managedFields ?? []) {
    const writer = `${object.kind} ${entry.manager} ${entry.subresource}`;
    const last = lastFields.get(writer);
    if (last && jsonEqual(last, entry.fieldsV1)) entry.fieldsV1 = last;
    else lastFields.set(writer, entry.fieldsV1);
  }
  return object;
}

/** These items are parsed. The `recent` ones were used since the last `releaseIdle`, and the `idle` ones before it. */
let [recent, idle] = [new WeakMap<Entry, StoredItem>(), new WeakMap<Entry, StoredItem>()];

/** A burst of reads ends a generation early, so that at most twice this many items stay parsed. */
const maxRecentItems = 4096;
let recentCount = 0;

function keepParsed(item: StoredItem): void {
  if (recentCount >= maxRecentItems) StoredItem.releaseIdle();
  recent.set(item.entry, item);
  recentCount++;
}

/** These new objects are on their way into the log, by key. */
const arriving = new Map<string, { value: string; object: KubeObject }>();

/** Spares the log's listeners parsing `value`, which encodes `object`. Call the result once the write has ended. */
export function announce(key: string, value: string, object: KubeObject): () => void {
  arriving.set(key, { value, object });
  return () => arriving.delete(key);
}

export class StoredItem<T extends KubeObject = KubeObject> implements Item<T>, Selectable {
  readonly entry: Entry;
  readonly namespace: string;
  readonly name: string;
  #object: T | undefined;
  #isLarge: boolean | undefined;
  #isShared = false;

  /** Returns the item that readers of an entry share, so that a version is parsed once while it is in use. */
  static of<T extends KubeObject>(entry: Entry): StoredItem<T> {
    const known = recent.get(entry);
    if (known) return known as StoredItem<T>;
    const item = idle.get(entry) ?? new StoredItem(entry);
    item.#isShared = true;
    if (item.#object) keepParsed(item);
    return item as StoredItem<T>;
  }

  /** Works as `of` does, but keeps nothing parsed. It suits a reader that passes over a whole kind once. */
  static peek<T extends KubeObject>(entry: Entry): StoredItem<T> {
    return (recent.get(entry) ?? idle.get(entry) ?? new StoredItem(entry)) as StoredItem<T>;
  }

  static release(entry: Entry): void {
    if (recent.delete(entry)) recentCount--;
    idle.delete(entry);
  }

  /** Drops the parsed objects that nobody has used since the last call. */
  static releaseIdle(): void {
    [recent, idle] = [new WeakMap(), recent];
    recentCount = 0;
  }

  constructor(entry: Entry) {
    const [, , namespace = "", name = ""] = entry.key.split("/");
    this.entry = entry;
    this.namespace = namespace;
    this.name = name;
  }

  get key(): string {
    return objectKey(this.namespace, this.name);
  }

  /** Revision 0 stands for an object that is not stored, as after a dry run. */
  get pieces(): string[] {
    const { value, revision } = this.entry;
    const start = value.indexOf("{", 1) + 1;
    return revision > 0
      ? [`${value.slice(0, start)}"resourceVersion":"${revision}",`, value.slice(start)]
      : [value];
  }

  get json(): string {
    return this.pieces.join("");
  }

  get object(): T {
    if (this.#object) return this.#object;
    this.#object = this.isLarge ? this.#parseLarge() : this.#parse();
    if (this.#isShared) keepParsed(this);
    return this.#object;
  }

  get isLarge(): boolean {
    this.#isLarge ??= estimateParsedBytes(this.entry.value, maxResidentBytes) >= maxResidentBytes;
    return this.#isLarge;
  }

  #parse(): T {
    const { key, value, revision } = this.entry;
    const known = arriving.get(key);
    if (known?.value !== value || revision === 0) return withSharedFields(JSON.parse(this.json) as T);
    const resourceVersion = String(revision);
    const metadata = Object.assign({ resourceVersion }, known.object.metadata, { resourceVersion });
    return { ...known.object, metadata } as T;
  }

  /** The getters point into the log's own JSON, which has no resourceVersion. */
  #parseLarge(): T {
    const { value, revision } = this.entry;
    const object = parseLazily(value) as T;
    const version = revision > 0 ? { resourceVersion: String(revision) } : {};
    const metadata = Object.defineProperties(version, Object.getOwnPropertyDescriptors(object.metadata));
    const descriptors = Object.getOwnPropertyDescriptors(object);
    return Object.defineProperties(
      {},
      { ...descriptors, metadata: { value: metadata, enumerable: true } },
    ) as T;
  }

  get metadata(): T["metadata"] {
    return this.object.metadata;
  }

  get labels(): Labels | undefined {
    return this.metadata.labels;
  }

  get fields(): object {
    return this.object;
  }

  load(): this {
    return this;
  }
}
