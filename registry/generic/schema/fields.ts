// These functions build the OpenAPI 3.0 subset that Kubernetes calls structural. Each takes a description first.
// TypeBox gives only the types: loading its 373 modules would be a fifth of a restart.
import type {
  Static,
  TArray,
  TBoolean,
  TInteger,
  TObject,
  TOptional,
  TProperties,
  TSchema,
  TString,
  TUnsafe,
} from "typebox";
import type { JsonObject } from "../../../lib/json/object.ts";

export type { Static };

export interface Schema {
  type?: "object" | "array" | "string" | "integer" | "number" | "boolean";
  description?: string;
  format?: string;
  default?: unknown;
  enum?: readonly string[];
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  minimum?: number;
  maximum?: number;
  minItems?: number;
  maxItems?: number;
  maxProperties?: number;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema;
  items?: Schema;
  "x-kubernetes-list-type"?: "atomic" | "set" | "map";
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-map-type"?: "atomic" | "granular";
  "x-kubernetes-preserve-unknown-fields"?: boolean;
}

const optionalFields = new WeakSet<object>();

/** Gives a schema the type of the values that it describes. */
export function typed<T extends TSchema>(schema: object): T {
  return schema as T;
}

export function optional<T extends TSchema>(field: T): TOptional<T> {
  const copy = { ...field };
  optionalFields.add(copy);
  return typed(copy);
}

export function text(description: string, rules: Schema = {}): TString {
  return typed({ type: "string", description, ...rules });
}

export function timestamp(description: string): TString {
  return text(description, { format: "date-time" });
}

export function choice<const T extends string>(
  description: string,
  values: T[],
  rules: Schema = {},
): TUnsafe<T> {
  return typed({ type: "string", description, enum: values, ...rules });
}

export function integer(description: string, rules: Schema = {}): TInteger {
  return typed({ type: "integer", description, format: "int64", ...rules });
}

export function flag(description: string, rules: Schema = {}): TBoolean {
  return typed({ type: "boolean", description, ...rules });
}

export function object<P extends TProperties>(
  description: string,
  properties: P,
  rules: Schema = {},
): TObject<P> {
  const required = Object.keys(properties).filter((name) => !optionalFields.has(properties[name] as object));
  return typed({
    type: "object",
    ...(required.length > 0 && { required }),
    properties,
    description,
    ...rules,
  });
}

/** Server-side apply replaces the list whole, unless `rules` says otherwise. */
export function list<T extends TSchema>(description: string, items: T, rules: Schema = {}): TArray<T> {
  return typed({ type: "array", items, description, "x-kubernetes-list-type": "atomic", ...rules });
}

/** The list's items are unique by `keys`, and are merged by them. */
export function keyedList<T extends TSchema>(
  description: string,
  items: T,
  keys: string[],
  rules: Schema = {},
): TArray<T> {
  return list(description, items, {
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": keys,
    ...rules,
  });
}

export function textList(description: string, rules: Schema = {}): TArray<TString> {
  return list(description, typed<TString>({ type: "string" }), rules);
}

export function textMap(description: string, rules: Schema = {}): TUnsafe<Record<string, string>> {
  return typed({ type: "object", description, additionalProperties: { type: "string" }, ...rules });
}

/** The object's members are kept as written. */
export function freeObject(description: string, rules: Schema = {}): TUnsafe<JsonObject> {
  return typed({ type: "object", description, "x-kubernetes-preserve-unknown-fields": true, ...rules });
}
