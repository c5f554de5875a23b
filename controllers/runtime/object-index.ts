import type { StoredKind } from "../../registry/generic/kind.ts";
import type { KubeObject } from "../../registry/generic/object-meta.ts";
import { objectKey } from "../../registry/generic/reads/item.ts";
import type { Registry } from "../../registry/generic/registry.ts";
import type { Stoppable } from "./context.ts";

export function keyOf({ metadata: { namespace = "", name } }: KubeObject): string {
  return objectKey(namespace, name);
}

/** An ObjectIndex finds the objects of a kind by what they refer to. It stays current until it is stopped. */
export class ObjectIndex<T extends KubeObject> implements Stoppable {
  readonly #indexKeys: (object: T) => string[];
  readonly #objects = new Map<string, Map<string, T>>();
  readonly #unsubscribe: () => void;

  /** `indexKeys` may read nothing but the object. Listeners that subscribe later find the index up to date. */
  constructor(registry: Registry, kind: StoredKind<T>, indexKeys: (object: T) => string[]) {
    this.#indexKeys = indexKeys;
    for (const object of registry.list(kind)) this.#add(object);
    this.#unsubscribe = registry.onChange(kind, (current, previous) => {
      if (previous) this.#remove(previous);
      if (current) this.#add(current);
    });
  }

  /** Objects come in the order of namespace and name, so that what is derived from them does not depend on history. */
  get(key: string): T[] {
    return [...(this.#objects.get(key) ?? [])]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([, object]) => object);
  }

  stop(): void {
    this.#unsubscribe();
    this.#objects.clear();
  }

  #add(object: T): void {
    for (const key of this.#indexKeys(object))
      this.#objects.set(key, (this.#objects.get(key) ?? new Map<string, T>()).set(keyOf(object), object));
  }

  #remove(object: T): void {
    for (const key of this.#indexKeys(object)) {
      const objects = this.#objects.get(key);
      objects?.delete(keyOf(object));
      if (objects?.size === 0) this.#objects.delete(key);
    }
  }
}
