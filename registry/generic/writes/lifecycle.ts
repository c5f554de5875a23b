// These functions prepare an object to be created, updated or deleted. None of them stores anything.
import { randomInt, randomUUID } from "node:crypto";
import { cloneJson, jsonEqual } from "../../../lib/json/deep.ts";
import { invalidValue } from "../causes.ts";
import { type Cause, conflict, invalid } from "../errors.ts";
import { hasStatusSubresource, type QueryKind, type StoredKind } from "../kind.ts";
import { type KubeObject, now, type ObjectMeta } from "../object-meta.ts";
import type { Schema } from "../schema/fields.ts";
import { applyDefaults } from "../schema/structure.ts";
import { schemaCauses } from "../schema/validate.ts";
import type { Caller } from "./admission.ts";
import { foregroundFinalizer, metadataCauses, orphanFinalizer } from "./metadata-rules.ts";

export interface DeleteOptions {
  propagationPolicy?: "Background" | "Foreground" | "Orphan";
  preconditions?: { uid?: string; resourceVersion?: string };
  dryRun?: boolean;
  caller?: Caller;
}

export function generatedName(prefix: string): string {
  // The alphabet has no vowels or look-alikes, so that no word is spelled by chance.
  const alphabet = "bcdfghjklmnpqrstvwxz2456789";
  return prefix.slice(0, 58) + Array.from({ length: 5 }, () => alphabet[randomInt(alphabet.length)]).join("");
}

export function prepareCreate(kind: StoredKind, given: KubeObject): KubeObject {
  const { deletionTimestamp: _, deletionGracePeriodSeconds: __, ...sent } = given.metadata;
  // In Node 20, a leading spread with new members behind it is several times slower.
  const metadata = Object.assign(sent, { uid: randomUUID(), generation: 1, creationTimestamp: now() });
  const object = { ...given, metadata };
  if (hasStatusSubresource(kind)) {
    object.status = undefined;
    applyDefaults(kind.schema, object);
  }
  kind.prepare?.(object);
  validate(kind, object);
  return object;
}

export function prepareUpdate(
  kind: StoredKind,
  given: KubeObject,
  old: KubeObject,
  subresource?: "status",
): KubeObject {
  const { name, resourceVersion, managedFields } = given.metadata;
  if (!resourceVersion)
    throw invalid(kind, name, [
      invalidValue("metadata.resourceVersion", 0, "must be specified for an update"),
    ]);
  if (resourceVersion !== old.metadata.resourceVersion) {
    const why = "the object has been modified; please apply your changes to the latest version and try again";
    throw conflict(kind, name, why);
  }
  if (subresource) {
    const object = { ...old, metadata: { ...old.metadata, managedFields }, status: given.status };
    const causes = schemaCauses(statusSchema(kind), { status: given.status });
    if (causes.length > 0) throw invalid(kind, name, causes);
    return object;
  }
  const metadata: ObjectMeta = {
    ...given.metadata,
    uid: given.metadata.uid ?? old.metadata.uid,
    creationTimestamp: old.metadata.creationTimestamp,
    deletionTimestamp: old.metadata.deletionTimestamp ?? given.metadata.deletionTimestamp,
    deletionGracePeriodSeconds:
      given.metadata.deletionGracePeriodSeconds ?? old.metadata.deletionGracePeriodSeconds,
  };
  const object = { ...given, metadata, ...(hasStatusSubresource(kind) && { status: old.status }) };
  kind.prepare?.(object);
  const isSameIntent = jsonEqual({ ...object, metadata: undefined }, { ...old, metadata: undefined });
  metadata.generation = (old.metadata.generation ?? 0) + (isSameIntent ? 0 : 1);
  validate(kind, object, old, isSameIntent);
  return object;
}

const statusSchemas = new WeakMap<StoredKind, Schema>();

/** A status write is checked against this schema alone, so that it never reads a large spec. */
function statusSchema(kind: StoredKind): Schema {
  const schema = statusSchemas.get(kind) ?? {
    properties: { status: kind.schema.properties?.status ?? {} },
    type: "object",
  };
  statusSchemas.set(kind, schema);
  return schema;
}

/** A kind's own rules are not run on an unchanged spec, so that stricter ones never trap a finalizer. */
function validate(kind: StoredKind, object: KubeObject, old?: KubeObject, isSameIntent = false): void {
  const structural = contentCauses(kind, object);
  const own = structural.length > 0 || isSameIntent ? [] : (kind.validate?.(object, old) ?? []);
  const causes = [...metadataCauses(object.metadata, old?.metadata), ...structural, ...own];
  if (causes.length > 0) throw invalid(kind, object.metadata.name ?? "", causes);
}

export function validateQuery(kind: QueryKind, query: KubeObject): void {
  const structural = contentCauses(kind, query);
  const causes = structural.length > 0 ? structural : (kind.validate?.(query) ?? []);
  if (causes.length > 0) throw invalid(kind, query.metadata.name ?? "", causes);
}

function contentCauses(kind: StoredKind | QueryKind, object: KubeObject): Cause[] {
  return schemaCauses(kind.schema, { ...object, metadata: undefined });
}

export function checkPreconditions(
  kind: StoredKind,
  { metadata }: KubeObject,
  preconditions: DeleteOptions["preconditions"] = {},
): void {
  for (const [key, label] of [
    ["uid", "UID"],
    ["resourceVersion", "ResourceVersion"],
  ] as const) {
    const expected = preconditions[key];
    if (expected === undefined || expected === metadata[key]) continue;
    const why = `Precondition failed: ${label} in precondition: ${expected}, ${label} in object meta: ${metadata[key]}`;
    throw conflict(kind, metadata.name, why);
  }
}

/** Returns the object as it waits for its finalizers, or undefined when it can go at once. */
export function prepareDelete(
  kind: StoredKind,
  live: KubeObject,
  { propagationPolicy }: DeleteOptions,
): KubeObject | undefined {
  const metadata = { ...live.metadata };
  const asked =
    propagationPolicy &&
    { Orphan: orphanFinalizer, Foreground: foregroundFinalizer, Background: "" }[propagationPolicy];
  if (asked !== undefined && !metadata.finalizers?.includes(asked)) {
    const others =
      metadata.finalizers?.filter((name) => name !== orphanFinalizer && name !== foregroundFinalizer) ?? [];
    metadata.finalizers = asked ? [...others, asked] : others;
  }
  if (!metadata.finalizers?.length) return undefined;
  if (!metadata.deletionTimestamp) {
    metadata.deletionTimestamp = now();
    metadata.deletionGracePeriodSeconds = 0;
    metadata.generation = (metadata.generation ?? 0) + 1;
  }
  const object = kind.prepareDelete ? cloneJson({ ...live, metadata }) : { ...live, metadata };
  kind.prepareDelete?.(object);
  return object;
}

/** Tells whether `next` differs from `old` in nothing but the times in managedFields. */
export function isUnchanged(old: KubeObject, next: KubeObject): boolean {
  const timelessEntries = ({ metadata }: KubeObject): string[] =>
    (metadata.managedFields ?? []).map((entry) => JSON.stringify({ ...entry, time: undefined })).sort();
  const rest = (object: KubeObject): object => ({
    ...object,
    metadata: { ...object.metadata, managedFields: undefined },
  });
  return jsonEqual(rest(old), rest(next)) && jsonEqual(timelessEntries(old), timelessEntries(next));
}
