// A parsed object can take twenty times the memory of its JSON, and controllers list and index whole kinds.
// So only the small parts of a large object are parsed. The others are getters, which parse on demand.
import { LRUCache } from "lru-cache";
import { type JsonObject, setOwn } from "../../../lib/json/object.ts";
import { memoryShare } from "../../../lib/memory/limit.ts";
import { registerLimit } from "../../observability/limit-metrics.ts";
import { endOfString } from "../writes/request-body.ts";

/** No object keeps more than about this many bytes parsed. */
export const maxResidentBytes = 16 * 1024;

/** V8 needs about this much for a member or an item, beside its text. */
const valueBytes = 32;
const getterBytes = 128;
const valueStarts = [",", "{", "["];

/** Estimates from its JSON what a value takes once it is parsed. The count stops at `limit`. */
export function estimateParsedBytes(json: string, limit: number): number {
  let bytes = json.length;
  for (const mark of valueStarts)
    for (let at = json.indexOf(mark); at >= 0 && bytes < limit; at = json.indexOf(mark, at + 1))
      bytes += valueBytes;
  return Math.min(bytes, limit);
}

/** Each object or list with getters below it maps to the JSON that it was read from. */
const sources = new WeakMap<object, string>();

/** Returns an object that reads like the parsed JSON, but holds only its small parts. */
export function parseLazily(json: string): object | undefined {
  const ends = new Map<number, number>();
  let room = maxResidentBytes;
  function build(start: number, end: number): object | undefined {
    const members = /[[{]/.test(json.charAt(start)) && findMembers(json, start, ends, room / 2 / getterBytes);
    if (!members) return undefined;
    const container = (json[start] === "[" ? [] : {}) as JsonObject;
    room -= members.length * getterBytes;
    for (const [index, member] of members.entries()) {
      const key = member.key === undefined ? String(index) : (JSON.parse(member.key) as string);
      const text = json.slice(member.start, member.end);
      const limit = Math.max(room / 4, getterBytes);
      const bytes = estimateParsedBytes(text, limit);
      if (bytes < limit) room -= bytes;
      const value: unknown = bytes < limit ? JSON.parse(text) : build(member.start, member.end);
      if (value === undefined)
        Object.defineProperty(container, key, { enumerable: true, get: createGetter(text) });
      else setOwn(container, key, value);
    }
    sources.set(container, json.slice(start, end));
    return container;
  }
  return build(0, json.length);
}

/** Works as JSON.stringify does, but copies the JSON of lazy parts down to `depth`, where it would parse them. */
export function stringifyLazily(value: unknown, depth: number): string {
  if (typeof value !== "object" || value === null) return JSON.stringify(value) ?? "null";
  const source = sources.get(value);
  if (source !== undefined || depth === 0) return source ?? JSON.stringify(value);
  if (Array.isArray(value)) return `[${value.map((item) => stringifyLazily(item, depth - 1)).join()}]`;
  const members = Object.entries(value).filter(([, part]) => part !== undefined);
  return `{${members.map(([key, part]) => `${JSON.stringify(key)}:${stringifyLazily(part, depth - 1)}`).join()}}`;
}

interface Member {
  /** The key is still JSON, and the items of a list have none. */
  key: string | undefined;
  start: number;
  end: number;
}

/**
 * Finds the members of the object or list at `start`, unless there are more than `max`. `ends` learns
 * where each long container ends, so that the text is read only once however deep the caller goes.
 */
function findMembers(
  json: string,
  start: number,
  ends: Map<number, number>,
  max: number,
): Member[] | undefined {
  const members: Member[] = [];
  const open: number[] = [];
  let member: Member = { key: undefined, start: start + 1, end: 0 };
  for (let at = start + 1; at < json.length && members.length < max; at++) {
    const character = json[at];
    if (character === '"') {
      at = endOfString(json, at);
    } else if (character === "{" || character === "[") {
      const end = ends.get(at);
      if (end === undefined) open.push(at);
      else at = end;
    } else if (open.length > 0) {
      const opened = character === "}" || character === "]" ? (open.pop() as number) : at;
      if (at - opened > maxResidentBytes) ends.set(opened, at);
    } else if (character === ":") {
      member = { key: json.slice(member.start, at), start: at + 1, end: 0 };
    } else if (character === "," || character === "}" || character === "]") {
      if (at > member.start) members.push({ ...member, end: at });
      if (character !== ",") return members;
      member = { key: undefined, start: at + 1, end: 0 };
    }
  }
  return undefined;
}

let cache: LRUCache<number, { value: unknown }> | undefined;
let getters = 0;

registerLimit("parsed", () => ({ limit: memoryShare("parsed"), used: cache?.calculatedSize ?? 0 }));

/** The cache knows a part only by number, so that it keeps no JSON alive that the log has dropped. */
function createGetter(json: string): () => unknown {
  const id = ++getters;
  return () => {
    cache ??= new LRUCache({ maxSize: memoryShare("parsed") });
    let part = cache.get(id);
    if (!part) {
      part = { value: JSON.parse(json) };
      cache.set(id, part, { size: estimateParsedBytes(json, cache.maxSize) });
    }
    return part.value;
  };
}
