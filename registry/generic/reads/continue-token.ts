import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { badRequest } from "../errors.ts";

/** Where a paged read goes on. The fields are each reader's own. */
export function encodeToken(fields: JsonObject): string {
  return Buffer.from(JSON.stringify(fields)).toString("base64url");
}

export function decodeToken<T>(token: string, isValid: (fields: JsonObject) => boolean): T {
  try {
    const fields: unknown = JSON.parse(Buffer.from(token, "base64url").toString());
    if (isJsonObject(fields) && isValid(fields)) return fields as T;
  } catch {
    // Refused below, like any other token that is not ours.
  }
  throw badRequest("invalid continue token: pass on the value from the previous page unchanged");
}
