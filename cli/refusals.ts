import { cloneJson } from "../lib/json/deep.ts";
import type { JsonObject } from "../lib/json/object.ts";
import { valueAt } from "../lib/json/path.ts";
import { ApiError } from "../registry/generic/errors.ts";
import type { StoredKind } from "../registry/generic/kind.ts";
import { decodeObject, refuseBody } from "../registry/generic/writes/decode.ts";
import { generatedName, prepareCreate } from "../registry/generic/writes/lifecycle.ts";

/** Says why the server would refuse a manifest, by running the code of a create. */
export function refusalsOf(kind: StoredKind, manifest: JsonObject): string[] {
  const given = valueAt(manifest, "metadata.namespace");
  const namespace = kind.namespaced ? (typeof given === "string" && given) || "default" : "";
  try {
    const body = { value: cloneJson(manifest), duplicates: [] };
    const object = decodeObject(kind, { namespace }, body, {}, refuseBody);
    if (object.metadata.generateName) object.metadata.name ||= generatedName(object.metadata.generateName);
    prepareCreate(kind, object);
    return [];
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    return (
      error.status.details?.causes?.map(({ field, message }) => `${field}: ${message}`) ?? [error.message]
    );
  }
}
