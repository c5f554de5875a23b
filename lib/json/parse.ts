import { isJsonObject } from "./object.ts";

/** The error never quotes the input, which may hold credentials. */
export function parseJsonObject(input: Uint8Array | string, what: string): Record<string, unknown> {
  let value: unknown;
  try {
    value = JSON.parse(typeof input === "string" ? input.trim() : new TextDecoder().decode(input));
  } catch {
    throw new Error(`${what} is not valid JSON`);
  }
  if (!isJsonObject(value)) throw new Error(`${what} is not a JSON object`);
  return value;
}

/** The fields of a stored record, still to be checked. Undefined when the text is no JSON object or array. */
export function parseRecord<T>(text: string): Partial<T> | undefined {
  try {
    const value: unknown = JSON.parse(text);
    return value && typeof value === "object" ? value : undefined;
  } catch {
    return undefined;
  }
}
