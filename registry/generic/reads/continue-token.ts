import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { badRequest } from "../errors.ts";

/** A token says where a paged read goes on. Each reader chooses its own fields. */
export function encodeToken(fields: JsonObject): string {
  return Buffer.from(JSON.stringify(fields)).toString("base64url");
}

export function decodeToken<T>(token: string, isValid: (fields: JsonObject) => boolean): T {
  try {
    const fields: unknown = JSON.parse(Buffer.from(token, "base64url").toString());
    if (isJsonObject(fields) && isValid(fields)) return fields as T;
  } catch {
    // A token that is not JSON is refused below, like any other invalid one.
  }
  throw badRequest("invalid continue token: pass on the value from the previous page unchanged");
}
