import { cloneJson } from "../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../lib/json/object.ts";
import { valueAt } from "../../lib/json/path.ts";
import type { StoredKind } from "../../registry/generic/kind.ts";

export interface Remark {
  /** A warning says that something was not carried, or will be refused; a note, that it works another way. */
  level: "warning" | "note";
  message: string;
}

/** An origin says how the kinds of one upstream API group become Chandler's. */
export interface Origin {
  group: string;
  versions: string[];
  /** Each upstream kind maps to a rule, or to the reason why there is none. */
  kinds: Record<string, Rule | string>;
}

export interface Rule {
  /** Without a kind of its own, the object becomes part of others, and is removed. */
  to?: StoredKind;
  /** Says why this object cannot be converted. */
  findObstacle?(object: JsonObject, peers: Peers): string | undefined;
  adapt?(draft: Draft): void;
}

/** Peers are the objects that are converted together, as they were before. */
export class Peers {
  readonly #objects: JsonObject[];
  readonly #indexes = new Map<string, Map<unknown, JsonObject[]>>();

  constructor(objects: JsonObject[] = []) {
    this.#objects = objects;
  }

  /** Lists the objects of a kind that have this value at the path. */
  find(kind: string, path: string, value: unknown): JsonObject[] {
    let index = this.#indexes.get(`${kind} ${path}`);
    if (!index) {
      this.#indexes.set(`${kind} ${path}`, (index = new Map()));
      for (const object of this.#objects.filter((one) => one.kind === kind)) {
        const key = valueAt(object, path);
        index.set(key, [...(index.get(key) ?? []), object]);
      }
    }
    return index.get(value) ?? [];
  }
}

/** A draft is an object that is being converted in place. Its content may have any shape. */
export class Draft {
  readonly object: JsonObject;
  readonly peers: Peers;
  readonly remarks: Remark[] = [];
  /** These new objects take over a part of the draft's job. */
  readonly added: { kind: StoredKind; object: JsonObject }[] = [];

  constructor(object: JsonObject, peers: Peers) {
    this.object = object;
    this.peers = peers;
  }

  at(path: string): unknown {
    return valueAt(this.object, path);
  }

  /** Returns the object at a path, or a detached empty object if there is none. */
  objectAt(path: string): JsonObject {
    const value = this.at(path);
    return isJsonObject(value) ? value : {};
  }

  objectsAt(path: string): JsonObject[] {
    return objectsIn(this.at(path));
  }

  /** Removes a field, and says why if it was set. */
  drop(path: string, why: string, level: Remark["level"] = "warning"): void {
    const dot = path.lastIndexOf(".");
    if (this.at(path) != null) this.remarks.push({ level, message: `${path} is left out: ${why}` });
    delete this.objectAt(path.slice(0, dot))[path.slice(dot + 1)];
  }

  add(kind: StoredKind, metadata: JsonObject, spec: JsonObject): void {
    const object = cloneJson({ apiVersion: kind.apiVersion, kind: kind.kind, metadata, spec });
    this.added.push({ kind, object });
  }

  warn(message: string): void {
    this.remarks.push({ level: "warning", message });
  }

  note(message: string): void {
    this.remarks.push({ level: "note", message });
  }
}

export function objectsIn(list: unknown): JsonObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

export function renameKey(object: JsonObject, from: string, to: string): void {
  object[to] = object[from];
  delete object[from];
}
