import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { keyPrefix, objectKey, StoredItem } from "../../registry/generic/reads/item.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { Stoppable } from "./context.ts";

export function keyOf({ metadata: { namespace = "", name } }: KubeObject): string {
  return objectKey(namespace, name);
}

/** An ObjectIndex finds the objects of a kind by what they refer to. It stays current until it is stopped. */
export class ObjectIndex<T extends KubeObject> implements Stoppable {
  readonly #registry: Registry;
  readonly #kind: StoredKind<T>;
  readonly #indexKeys: (object: T) => string[];
  /** The index holds only the keys of objects, so that it keeps none of them parsed. */
  readonly #objectKeys = new Map<string, Set<string>>();
  readonly #unsubscribe: () => void;

  /** `indexKeys` may read nothing but the object. Listeners that subscribe later find the index up to date. */
  constructor(registry: Registry, kind: StoredKind<T>, indexKeys: (object: T) => string[]) {
    this.#registry = registry;
    this.#kind = kind;
    this.#indexKeys = indexKeys;
    for (const object of registry.list(kind)) this.#add(object);
    this.#unsubscribe = registry.onChange(kind, (current, previous) => {
      if (previous) this.#remove(previous);
      if (current) this.#add(current);
    });
  }

  /** Objects come in the order of namespace and name, so that what is derived from them does not depend on history. */
  get(key: string): T[] {
    const { log } = this.#registry;
    const prefix = keyPrefix(this.#kind);
    return this.keys(key)
      .flatMap((found) => log.get(prefix + found) ?? [])
      .map((entry) => StoredItem.of<T>(entry).object);
  }

  /** Returns the keys of the objects that `get` would return. */
  keys(key: string): string[] {
    return [...(this.#objectKeys.get(key) ?? [])].sort();
  }

  stop(): void {
    this.#unsubscribe();
    this.#objectKeys.clear();
  }

  #add(object: T): void {
    for (const key of this.#indexKeys(object))
      this.#objectKeys.set(key, (this.#objectKeys.get(key) ?? new Set<string>()).add(keyOf(object)));
  }

  #remove(object: T): void {
    for (const key of this.#indexKeys(object)) {
      const objectKeys = this.#objectKeys.get(key);
      objectKeys?.delete(keyOf(object));
      if (objectKeys?.size === 0) this.#objectKeys.delete(key);
    }
  }
}
