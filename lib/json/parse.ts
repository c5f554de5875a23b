import { isJsonObject, type JsonObject } from "./object.ts";

/** Returns undefined for text that is not JSON. The parser's own error would quote the text, and any credentials in it. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** `what` names the input in the error. */
export function parseJsonObject(input: Uint8Array | string, what: string): JsonObject {
  const value = tryParseJson(typeof input === "string" ? input.trim() : new TextDecoder().decode(input));
  if (isJsonObject(value)) return value;
  throw new Error(`${what} is not ${value === undefined ? "valid JSON" : "a JSON object"}`);
}

/** Returns the unchecked fields of a stored record, or undefined when the text is no JSON object or array. */
export function parseRecord<T>(text: string): Partial<T> | undefined {
  const value = tryParseJson(text);
  return value && typeof value === "object" ? value : undefined;
}
