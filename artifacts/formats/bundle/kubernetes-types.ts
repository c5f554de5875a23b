// This file reads JSON as the Go types of Kubernetes would. Bundles hold unknown fields that OLM never notices,
// and that a strict apply would refuse. The models take long to load, so only worker threads import this.
import * as library from "@kubernetes/client-node/dist/gen/models/all.js";
import { isJsonObject, type JsonObject, setOwn } from "../../../lib/json/object.ts";

interface Model {
  attributeTypeMap?: { baseName: string; type: string }[];
}

export interface Listener {
  /** An unknown field is reported here, and left out. */
  unknown(path: string): void;
  mistyped(path: string, expected: string): never;
}

const models = library as unknown as Record<string, Model | undefined>;
/** Labels and annotations have this type. */
export const textMap = "{ [key: string]: string; }";
const schemaModel = "V1JSONSchemaProps";
/** The models call these "any", since they may also be a list or a flag. */
const nestedSchemas = ["items", "additionalProperties"];
const quantityPath = /\.(limits|requests|overhead)\.|\.(sizeLimit|divisor)$/;

/** Returns the name of the library's model, if the kind is built in. */
export function findModel(apiVersion: string, kind: string): string | undefined {
  return /^(|apps\/|policy\/|[a-z.]+\.k8s\.io\/)v1$/.test(apiVersion) && Object.hasOwn(models, `V1${kind}`)
    ? `V1${kind}`
    : undefined;
}

/** Copies a value without its nulls and unknown fields. `type` is in the library's notation, such as `Array<V1EnvVar>`. */
export function conform(value: unknown, type: string, path: string, listener: Listener): unknown {
  if (value == null) return undefined;
  const [, itemType] = /^Array<(.*)>$/.exec(type) ?? [];
  if (itemType) {
    if (!Array.isArray(value)) return listener.mistyped(path, "a list");
    if (itemType === "any") return value;
    // Go reads a null item as an empty one, which for an API group is a real value.
    const empty = itemType === "string" ? "" : {};
    return value.map((item, index) => conform(item ?? empty, itemType, `${path}[${index}]`, listener));
  }
  const [, memberType] = /^\{ \[key: string\]: (.*); \}$/.exec(type) ?? [];
  if (memberType) return conformObject(value, () => memberType, path, listener);
  const attributes = models[type]?.attributeTypeMap;
  if (attributes) {
    const typeOf = (key: string, member: unknown): string | undefined =>
      type === schemaModel && nestedSchemas.includes(key) && isJsonObject(member)
        ? schemaModel
        : attributes.find(({ baseName }) => baseName === key)?.type;
    return conformObject(value, typeOf, path, listener);
  }
  // YAML reads 1.10 as 1.1, which changes the meaning of any string but a quantity.
  if (type === "string" && typeof value === "number")
    return Number.isSafeInteger(value) || quantityPath.test(path)
      ? String(value)
      : listener.mistyped(path, "a string; put it in quotes");
  const isMistyped = ["string", "number", "boolean"].includes(type) && typeof value !== type;
  return isMistyped ? listener.mistyped(path, `a ${type}`) : value;
}

function conformObject(
  value: unknown,
  typeOf: (key: string, member: unknown) => string | undefined,
  path: string,
  listener: Listener,
): JsonObject {
  if (!isJsonObject(value)) return listener.mistyped(path, "an object");
  const copy: JsonObject = {};
  for (const [key, member] of Object.entries(value)) {
    const type = typeOf(key, member);
    const memberPath = path ? `${path}.${key}` : key;
    if (!type) listener.unknown(memberPath);
    else if (member !== null) setOwn(copy, key, conform(member, type, memberPath, listener));
  }
  return copy;
}
