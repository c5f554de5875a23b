// A parsed object can take twenty times the memory of its JSON, and controllers list and index whole kinds.
// So a large object stays parsed only in its small parts. The others are getters, which parse it again.
import { LRUCache } from "lru-cache";
import { isJsonObject, type JsonObject, setOwn } from "../../../lib/json/object.ts";
import { memoryShare } from "../../../lib/memory/limit.ts";
import { registerLimit } from "../../observability/limit-metrics.ts";

/** No object keeps more than about this many bytes parsed. */
export const maxResidentBytes = 16 * 1024;

/** V8 needs about this much for a member or an item, beside its text. */
const valueBytes = 48;
const getterBytes = 160;

/** Estimates from its JSON what a value takes once it is parsed. The count stops at `limit`. */
export function estimateParsedBytes(json: string, limit = Infinity): number {
  let bytes = json.length;
  for (let at = 0; at < json.length && bytes < limit; at++) {
    const code = json.charCodeAt(at);
    // A comma, a brace or a bracket starts a value.
    if (code === 0x2c || code === 0x7b || code === 0x5b) bytes += valueBytes;
  }
  return Math.min(bytes, limit);
}

/** Estimates what a parsed value takes. The count stops once it has passed `limit`. */
export function weigh(value: unknown, limit: number): number {
  if (typeof value === "string") return value.length;
  if (typeof value !== "object" || value === null) return 0;
  let bytes = valueBytes;
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    bytes += valueBytes + weigh(key, limit) + weigh((value as JsonObject)[key], limit - bytes);
    if (bytes > limit) break;
  }
  return bytes;
}

let cache: LRUCache<object, object> | undefined;

function parsedObjects(): LRUCache<object, object> {
  if (cache) return cache;
  const created = (cache = new LRUCache<object, object>({ maxSize: memoryShare("parsed") }));
  registerLimit("parsed", () => ({ limit: created.maxSize, used: created.calculatedSize }));
  return created;
}

/** Parses the JSON of a source, through a cache of the large objects that were read last. */
function parseWhole(source: { json: string }): object {
  const objects = parsedObjects();
  let whole = objects.get(source);
  if (!whole) {
    const { json } = source;
    whole = JSON.parse(json) as object;
    objects.set(source, whole, { size: estimateParsedBytes(json, objects.maxSize) });
  }
  return whole;
}

export function forgetParsed(source: object): void {
  cache?.delete(source);
}

/** Returns an object that reads like the parsed JSON of `source`, but holds only its small parts. */
export function parseLazily(source: { json: string }): object {
  let room = maxResidentBytes;
  function copySmallParts(object: JsonObject, keys: string[], path: string[]): JsonObject {
    const copy: JsonObject = {};
    room -= keys.length * getterBytes;
    for (const key of keys) {
      const value = object[key];
      const bytes = weigh(value, room / 4);
      const innerKeys = bytes > room / 4 && isJsonObject(value) ? Object.keys(value) : undefined;
      if (bytes <= Math.max(room / 4, getterBytes)) {
        room -= bytes;
        setOwn(copy, key, value);
      } else if (innerKeys && innerKeys.length * getterBytes <= room / 2) {
        setOwn(copy, key, copySmallParts(value as JsonObject, innerKeys, [...path, key]));
      } else {
        Object.defineProperty(copy, key, { enumerable: true, get: createGetter(source, [...path, key]) });
      }
    }
    return copy;
  }
  const whole = parseWhole(source) as JsonObject;
  return copySmallParts(whole, Object.keys(whole), []);
}

/** The getter is made outside `parseLazily`, so that its closure cannot hold the parsed object. */
function createGetter(source: { json: string }, path: string[]): () => unknown {
  return () => path.reduce<unknown>((value, key) => (value as JsonObject)[key], parseWhole(source));
}
