export type JsonObject = Record<string, unknown>;

/** The lists and objects of a document may nest this deep. */
export const maxNesting = 256;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Plain assignment to `__proto__` would change the prototype instead of adding the key. */
export function setOwn(object: JsonObject, key: string, value: unknown): void {
  if (key === "__proto__") {
    Object.defineProperty(object, key, { value, enumerable: true, writable: true, configurable: true });
  } else {
    object[key] = value;
  }
}

/** Returns the string fields of what should be an object, such as labels or annotations. */
export function stringFields(value: unknown): Record<string, string> {
  const fields = Object.entries(isJsonObject(value) ? value : {});
  return Object.fromEntries(
    fields.filter((field): field is [string, string] => typeof field[1] === "string"),
  );
}

/** Reads an own member, because a user's key may be named `constructor`. */
export function member<T>(object: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return object && Object.hasOwn(object, key) ? object[key] : undefined;
}
