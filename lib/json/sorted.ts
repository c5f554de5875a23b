import type { JsonObject } from "./object.ts";

/** Writes compact JSON with the keys of every object sorted. A bigint keeps all its digits. */
export function stringifySorted(value: unknown): string {
  // Catalog tools write their keys in order, and the built-in writer is more than twice as fast.
  return isSorted(value) ? JSON.stringify(value) : writeSorted(value);
}

/** Tells whether `JSON.stringify` would write the same text. */
function isSorted(value: unknown): boolean {
  if (typeof value !== "object") return typeof value !== "bigint";
  if (value === null) return true;
  if (Array.isArray(value)) return value.every(isSorted);
  let previous = "";
  for (const key of Object.keys(value)) {
    if (key < previous || !isSorted((value as JsonObject)[key])) return false;
    previous = key;
  }
  return true;
}

function writeSorted(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "object" || value === null) return JSON.stringify(value);
  let text = "";
  if (Array.isArray(value)) {
    for (const item of value) text += (text === "" ? "" : ",") + writeSorted(item ?? null);
    return `[${text}]`;
  }
  for (const key of Object.keys(value).sort()) {
    const item = (value as JsonObject)[key];
    if (item !== undefined) text += `${text === "" ? "" : ","}${JSON.stringify(key)}:${writeSorted(item)}`;
  }
  return `{${text}}`;
}

/** Escapes JSON text as Go does, for output that must match byte for byte. */
export function escapeAsGo(json: string): string {
  return json.replace(
    /[<>&\u2028\u2029]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
