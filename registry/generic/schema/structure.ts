import { cloneJson } from "../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject, member } from "../../../lib/json/object.ts";
import type { Schema } from "./fields.ts";

const anything: Schema = { "x-kubernetes-preserve-unknown-fields": true };

/** Returns the schema of one member of an object, or undefined when the object may not have it. */
export function memberSchema(schema: Schema, key: string): Schema | undefined {
  const declared = member(schema.properties, key) ?? schema.additionalProperties;
  return declared ?? (schema["x-kubernetes-preserve-unknown-fields"] ? anything : undefined);
}

const isFreeForm = (schema: Schema): boolean =>
  !!schema["x-kubernetes-preserve-unknown-fields"] && !schema.properties && !schema.additionalProperties;

type Visitor = (schema: Schema, object: JsonObject, pathTo: (key: string) => string) => void;

/** Visits each object in `root` that the schema describes, parents first, but for the parts that `isWanted` refuses. */
function eachObject(
  rootSchema: Schema,
  root: unknown,
  visit: Visitor,
  isWanted?: (schema: Schema) => boolean,
): void {
  // Every write takes several walks, so a path is spelled out only when there is something to report.
  const steps: (string | number)[] = [];
  const pathTo = (key: string): string =>
    [...steps, key]
      .map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`))
      .join("")
      .replace(/^\./, "");
  function descend(step: string | number, schema: Schema | undefined, value: unknown): void {
    if (!schema || isWanted?.(schema) === false) return;
    steps.push(step);
    walk(schema, value);
    steps.pop();
  }
  function walk(schema: Schema, value: unknown): void {
    if (schema.type === "array" && Array.isArray(value)) {
      for (let index = 0; index < value.length; index++) descend(index, schema.items, value[index]);
    } else if (schema.type === "object" && isJsonObject(value) && !isFreeForm(schema)) {
      visit(schema, value, pathTo);
      for (const key of Object.keys(value))
        if (typeof value[key] === "object") descend(key, memberSchema(schema, key), value[key]);
    }
  }
  walk(rootSchema, root);
}

/** Finds the declared properties that pass a test, once per schema, so that a walk can leave out what has none. */
class PropertyFinder {
  readonly #found = new WeakMap<Schema, { own: [string, Schema][]; isAnywhere: boolean }>();

  constructor(readonly test: (property: Schema) => boolean) {}

  in(schema: Schema): { own: [string, Schema][]; isAnywhere: boolean } {
    let found = this.#found.get(schema);
    if (!found) {
      const { properties = {}, items, additionalProperties } = schema;
      const own = Object.entries(properties).filter(([, property]) => this.test(property));
      const parts = [...Object.values(properties), items, additionalProperties];
      found = { own, isAnywhere: own.length > 0 || parts.some((part) => part && this.isBelow(part)) };
      this.#found.set(schema, found);
    }
    return found;
  }

  readonly isBelow = (schema: Schema): boolean => this.in(schema).isAnywhere;
}

const defaulted = new PropertyFinder((property) => property.default !== undefined);
const uniqueLists = new PropertyFinder(
  (property) => property["x-kubernetes-list-type"] === "set" || "x-kubernetes-list-map-keys" in property,
);

/** Removes the members that the schema does not know, and returns their paths. */
export function pruneUnknown(rootSchema: Schema, value: unknown): string[] {
  const unknown: string[] = [];
  eachObject(rootSchema, value, (schema, object, pathTo) => {
    for (const key of Object.keys(object)) {
      if (memberSchema(schema, key)) continue;
      unknown.push(pathTo(key));
      delete object[key];
    }
  });
  return unknown;
}

/** Removes the typed members that are null, which count as absent. */
export function pruneNulls(rootSchema: Schema, value: unknown): void {
  eachObject(rootSchema, value, (schema, object) => {
    for (const key of Object.keys(object)) {
      if (object[key] === null && memberSchema(schema, key)?.type) delete object[key];
    }
  });
}

export function applyDefaults(rootSchema: Schema, value: unknown): void {
  const fill: Visitor = (schema, object) => {
    for (const [key, property] of defaulted.in(schema).own) object[key] ??= cloneJson(property.default);
  };
  eachObject(rootSchema, value, fill, defaulted.isBelow);
}

/** Finds what keeps a partial object from being merged: a value of the wrong type, or a list item without identity. */
export function firstMisfit(schema: Schema | undefined, value: unknown, path = ""): string | undefined {
  // A time of any type merges as a whole, and is left for validation to refuse.
  if (!schema?.type || schema.format === "date-time" || value === null) return undefined;
  const type = Array.isArray(value) ? "array" : typeof value;
  if (type !== (schema.type === "integer" ? "number" : schema.type))
    return `${path}: must be of type ${schema.type}, not ${type}`;
  if (typeof value !== "object") return undefined;
  for (const [key, part] of Array.isArray(value) ? value.entries() : Object.entries(value)) {
    const misfit =
      typeof key === "number"
        ? itemMisfit(schema, part, `${path}[${key}]`)
        : firstMisfit(memberSchema(schema, key), part, `${path}.${key}`);
    if (misfit) return misfit;
  }
  return undefined;
}

function itemMisfit(list: Schema, item: unknown, path: string): string | undefined {
  if (item === null && list["x-kubernetes-list-type"] !== "atomic") return `${path}: may not be null`;
  const keys = list["x-kubernetes-list-map-keys"];
  if (keys && itemIdentity(list, item) === "{}") return `${path}: must have the key ${keys.join(", ")}`;
  return firstMisfit(list.items, item, path);
}

/** Returns what identifies an item of a set or keyed list, as JSON. Items of an atomic list have no identity. */
export function itemIdentity(schema: Schema, item: unknown): string | undefined {
  if (schema["x-kubernetes-list-type"] === "set") return JSON.stringify(item);
  const keys = schema["x-kubernetes-list-map-keys"]?.toSorted();
  const keyValue = (key: string): unknown =>
    isJsonObject(item) && item[key] !== undefined ? item[key] : schema.items?.properties?.[key]?.default;
  return keys && JSON.stringify(Object.fromEntries(keys.map((key) => [key, keyValue(key)])));
}

/** Finds the items that repeat an earlier one in a set or keyed list. */
export function repeatedItems(rootSchema: Schema, value: unknown): { path: string; identity: unknown }[] {
  const repeated: { path: string; identity: unknown }[] = [];
  const check: Visitor = (schema, object, pathTo) => {
    for (const [key, property] of uniqueLists.in(schema).own) {
      const items = object[key];
      if (!Array.isArray(items) || items.length < 2) continue;
      const seen = new Set<string>();
      for (const [index, item] of items.entries()) {
        const identity = itemIdentity(property, item);
        if (identity === undefined) break;
        if (seen.has(identity))
          repeated.push({ path: `${pathTo(key)}[${index}]`, identity: JSON.parse(identity) });
        seen.add(identity);
      }
    }
  };
  eachObject(rootSchema, value, check, uniqueLists.isBelow);
  return repeated;
}
