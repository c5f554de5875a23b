// Decoding turns a JSON value into an object of a kind: pruned, defaulted, and with usable metadata.
import { isJsonObject, type JsonObject } from "../../../lib/json/object.ts";
import { valueAt } from "../../../lib/json/path.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import { invalidValue } from "../causes.ts";
import { type ApiError, badRequest, type Cause, invalid } from "../errors.ts";
import type { Kind } from "../kind.ts";
import type { KubeObject } from "../object-meta.ts";
import type { Schema } from "../schema/fields.ts";
import { applyDefaults, firstMisfit, pruneNulls, pruneUnknown, repeatedItems } from "../schema/structure.ts";
import { schemaCauses } from "../schema/validate.ts";
import { checkExtent } from "./extent.ts";
import type { Body } from "./request-body.ts";

export interface DecodeOptions {
  fieldValidation?: "Ignore" | "Warn" | "Strict";
  warn?(this: void, message: string): void;
  /** With this option, nulls outside metadata stay for validation to refuse, and do not count as absent. */
  keepsNulls?: boolean;
}

/** A Target's `namespace` is "" for cluster-scoped kinds, and its `name` is absent on create. */
export interface Target {
  namespace: string;
  name?: string;
}

/** A whole object that is malformed is a bad request; one that a patch made so is invalid. */
export type Refusal = (kind: Kind, why: string, field?: string) => ApiError;

export const refuseBody: Refusal = (kind, why) =>
  badRequest(`the request body cannot be handled as a ${kind.kind}: ${why}`);

export const refusePatch: Refusal = (kind, why, field = "patch") =>
  invalid(kind, "", [invalidValue(field, "", why)]);

/** Decodes `body.value` in place. */
export function decodeObject(
  kind: Kind,
  target: Target,
  body: Body,
  options: DecodeOptions,
  refuse: Refusal,
): KubeObject {
  const object = body.value;
  if (!isJsonObject(object)) throw refuse(kind, "it is not an object");
  checkType(kind, object, refuse);
  checkExtent(object);
  reportFields(kind, body.duplicates, pruneUnknown(kind.schema, object), options, refuse);
  object.metadata ??= {};
  if (isJsonObject(object.metadata)) tidyMetadata(object.metadata);
  if (options.keepsNulls) pruneNulls(metadataSchema(kind), object.metadata);
  else pruneNulls(kind.schema, object);
  applyDefaults(kind.schema, object);
  // The defaults are stored too, so the extent is checked again.
  checkExtent(object);
  const malformed = metadataTypeCauses(kind, object.metadata);
  if (malformed.length > 0)
    throw refuse(kind, malformed.map(({ field, message }) => `${field}: ${message}`).join(", "));
  const decoded = object as unknown as KubeObject;
  matchTarget(decoded, target);
  dropRepeatedOwners(decoded, options);
  return decoded;
}

/** Decodes the body of a server-side apply, a partial object that must be of the right shape to be merged. */
export function decodeConfiguration(
  kind: Kind,
  { value: config, duplicates }: Body,
  options: DecodeOptions,
): JsonObject {
  if (!isJsonObject(config)) throw refuseBody(kind, "it is not an object");
  checkType(kind, config, refuseBody);
  checkExtent(config);
  if (isJsonObject(config.metadata) && config.metadata.managedFields)
    throw badRequest("metadata.managedFields must be nil");
  reportFields(kind, duplicates, [], options, refuseBody);
  reportFields(kind, [], pruneUnknown(kind.schema, config), { fieldValidation: "Strict" }, refuseBody);
  const owners = valueAt(config, "metadata.ownerReferences");
  if (Array.isArray(owners)) owners.forEach(tidyOwner);
  const misfit = firstMisfit(kind.schema, config);
  if (misfit) throw refuseBody(kind, misfit);
  const [repeated] = repeatedItems(kind.schema, config);
  if (!repeated) return config;
  throw refuseBody(kind, `${repeated.path}: duplicate entries for key ${JSON.stringify(repeated.identity)}`);
}

function checkType(kind: Kind, object: JsonObject, refuse: Refusal): void {
  for (const field of ["apiVersion", "kind"] as const) {
    if (object[field] === kind[field]) continue;
    const given = JSON.stringify(object[field] ?? "").slice(0, 200);
    throw refuse(kind, `${field} must be "${kind[field]}" on this URL, not ${given}`, field);
  }
}

function reportFields(
  kind: Kind,
  duplicates: string[] = [],
  unknown: string[],
  options: DecodeOptions,
  refuse: Refusal,
): void {
  const problems = [
    ...duplicates.map((path) => `duplicate field ${JSON.stringify(path)}`),
    ...unknown
      .slice(0, 100)
      .sort()
      .map((path) => `unknown field ${JSON.stringify(path)}`),
  ];
  if (problems.length === 0 || options.fieldValidation === "Ignore") return;
  if (options.fieldValidation === "Strict")
    throw refuse(kind, `strict decoding error: ${problems.join(", ")}`);
  for (const problem of problems) options.warn?.(problem);
}

/** Metadata is a Go struct upstream: empty values vanish, and a string that is null or missing is "". */
function tidyMetadata(metadata: JsonObject): void {
  for (const [key, value] of Object.entries(metadata)) {
    const isEmpty = value === "" || (typeof value === "object" && Object.keys(value ?? {}).length === 0);
    if (isEmpty || key === "selfLink") delete metadata[key];
    else if ((key === "labels" || key === "annotations") && isJsonObject(value)) {
      metadata[key] = Object.fromEntries(Object.entries(value).map(([name, text]) => [name, text ?? ""]));
    } else if (key === "finalizers" && Array.isArray(value)) {
      metadata[key] = value.map((name: unknown) => name ?? "");
    } else if (key === "ownerReferences" && Array.isArray(value)) {
      metadata[key] = value.map((owner: unknown) => tidyOwner(owner ?? {}));
    }
  }
}

function tidyOwner(owner: unknown): unknown {
  if (isJsonObject(owner)) for (const key of ["apiVersion", "kind", "name", "uid"]) owner[key] ??= "";
  return owner;
}

const metadataSchema = (kind: Kind): Schema => kind.schema.properties?.metadata as Schema;

function metadataTypeCauses(kind: Kind, metadata: unknown): Cause[] {
  return schemaCauses(metadataSchema(kind), metadata)
    .filter(({ reason }) => reason === "FieldValueTypeInvalid")
    .map((cause) => ({ ...cause, field: cause.field ? `metadata.${cause.field}` : "metadata" }));
}

function dropRepeatedOwners({ metadata }: KubeObject, options: DecodeOptions): void {
  const { ownerReferences = [] } = metadata;
  const distinct = new Map(ownerReferences.map((owner) => [stringifySorted(owner), owner]));
  if (distinct.size === ownerReferences.length) return;
  metadata.ownerReferences = [...distinct.values()];
  options.warn?.(".metadata.ownerReferences contains duplicate entries; each is kept once");
}

function matchTarget({ metadata }: KubeObject, { namespace, name }: Target): void {
  if (namespace && metadata.namespace && metadata.namespace !== namespace) {
    throw badRequest("the namespace of the provided object does not match the namespace sent on the request");
  }
  if (namespace) metadata.namespace = namespace;
  else delete metadata.namespace;
  if (name !== undefined && metadata.name !== name) {
    throw badRequest(
      `the name of the object (${metadata.name ?? ""}) does not match the name on the URL (${name})`,
    );
  }
}
