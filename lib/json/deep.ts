import { isJsonObject, type JsonObject, member, setOwn } from "./object.ts";

/** Compares as JSON does, so the order of keys and undefined members do not count. */
export function jsonEqual(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => jsonEqual(item, b[index]));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  let members = 0;
  for (const key of Object.keys(a)) {
    if (a[key] === undefined) continue;
    if (!jsonEqual(a[key], member(b, key))) return false;
    members++;
  }
  for (const key of Object.keys(b)) if (b[key] !== undefined) members--;
  return members === 0;
}

/** Returns a deep copy without undefined members, as a trip through JSON text would. */
export function cloneJson<T>(value: T): T {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (Array.isArray(value)) return value.map((item: unknown) => cloneJson(item ?? null)) as T;
  if (!isJsonObject(value) || Object.getPrototypeOf(value) !== Object.prototype)
    return Number.isFinite(value) ? value : (JSON.parse(JSON.stringify(value)) as T);
  const copy: JsonObject = {};
  for (const key of Object.keys(value))
    if (value[key] !== undefined) setOwn(copy, key, cloneJson(value[key]));
  return copy as T;
}
