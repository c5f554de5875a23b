import type { LogReader } from "../../../storage/log.ts";
import type { Reader, StoredKind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";
import { keyPrefix, objectKey, StoredItem } from "./item.ts";

export type { Reader };

/** A Snapshot shows all stored objects as they were at one revision. */
export class Snapshot implements Reader {
  readonly revision: number;
  readonly #log: LogReader;

  constructor(log: LogReader, revision: number = log.revision) {
    this.#log = log;
    this.revision = revision;
  }

  get<T extends KubeObject>(kind: StoredKind<T>, namespace: string, name: string): T | undefined {
    return this.item(kind, namespace, name)?.object;
  }

  list<T extends KubeObject>(kind: StoredKind<T>, namespace = ""): T[] {
    return Array.from(this.items(kind, namespace), (item) => item.object);
  }

  item<T extends KubeObject>(
    kind: StoredKind<T>,
    namespace: string,
    name: string,
  ): StoredItem<T> | undefined {
    const entry = this.#log.get(keyPrefix(kind) + objectKey(namespace, name), this.revision);
    return entry && StoredItem.of(entry);
  }

  /** Yields the items after `afterKey`, in key order. */
  *items<T extends KubeObject>(
    kind: StoredKind<T>,
    namespace: string,
    afterKey = "",
  ): Iterable<StoredItem<T>> {
    const prefix = keyPrefix(kind);
    const options = { at: this.revision, after: prefix + afterKey };
    for (const entry of this.#log.range(namespace ? prefix + objectKey(namespace, "") : prefix, options)) {
      yield StoredItem.of(entry);
    }
  }
}
