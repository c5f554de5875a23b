import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { type Spelling, spellingAt } from "./spelling.ts";

function describeType(value: unknown): string {
  if (value === null || value === undefined) return "empty";
  if (Array.isArray(value)) return "a list";
  return isJsonObject(value) ? "an object" : `a ${typeof value}`;
}

/**
 * Fields gives typed access to one object of an outside document. `null` counts as absent, as it does in Go.
 * Errors give the field's path and never its value, which may be a credential.
 */
export class Fields {
  readonly written: JsonObject;
  readonly #path: string;
  readonly #spelling: Spelling;

  constructor(value: unknown, path = "", spelling: Spelling = () => undefined) {
    if (!isJsonObject(value))
      throw new Error(`${path || "the document"} must be an object, but is ${describeType(value)}`);
    this.written = value;
    this.#path = path;
    this.#spelling = spelling;
  }

  pathOf(key: string): string {
    return this.#path ? `${this.#path}.${key}` : key;
  }

  has(key: string): boolean {
    return this.written[key] != null;
  }

  optionalText(key: string): string | undefined {
    const value = this.written[key] ?? undefined;
    if (value === undefined || typeof value === "string") return value;
    const typed = typeof value === "object" ? undefined : spellingAt(this.#spelling, key)();
    if (typeof typed === "string") return typed;
    const advice = typeof value === "object" ? "" : "; put it in quotes";
    throw new Error(`${this.pathOf(key)} must be a string, but is ${describeType(value)}${advice}`);
  }

  text(key: string): string {
    const value = this.optionalText(key);
    if (!value) throw new Error(`${this.pathOf(key)} is required`);
    return value;
  }

  optionalFlag(key: string): boolean | undefined {
    const value = this.written[key] ?? undefined;
    if (value === undefined || typeof value === "boolean") return value;
    throw new Error(`${this.pathOf(key)} must be true or false, but is ${describeType(value)}`);
  }

  object(key: string): Fields {
    if (!this.has(key)) throw new Error(`${this.pathOf(key)} is required`);
    return new Fields(this.written[key], this.pathOf(key), spellingAt(this.#spelling, key));
  }

  optionalObject<T>(key: string, read: (fields: Fields) => T): T | undefined {
    return this.has(key) ? read(this.object(key)) : undefined;
  }

  optionalList<T>(key: string, read: (item: Fields) => T): T[] | undefined {
    if (!this.has(key)) return undefined;
    const items = this.written[key];
    if (!Array.isArray(items))
      throw new Error(`${this.pathOf(key)} must be a list, but is ${describeType(items)}`);
    const spelling = spellingAt(this.#spelling, key);
    return items.map((item, index) =>
      read(new Fields(item, `${this.pathOf(key)}[${index}]`, spellingAt(spelling, index))),
    );
  }

  list<T>(key: string, read: (item: Fields) => T): T[] {
    return this.optionalList(key, read) ?? [];
  }

  /** Returns the object as written with the `checked` fields laid over it, leaving out undefined ones. */
  with<T extends JsonObject>(checked: T): T {
    const merged = { ...this.written, ...checked };
    for (const key of Object.keys(checked)) if (checked[key] === undefined) delete merged[key];
    return merged;
  }
}

/** OCM writes a type with or without a version: `ociArtifact/v1` gives `ociArtifact`. */
export function unversionedType(type: string): string {
  return type.replace(/\/v\d+(?:(?:alpha|beta)\d+)?$/, "");
}
