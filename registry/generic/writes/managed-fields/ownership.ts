// This module works out who owns which field after a plain write, and does server-side apply.
import { LRUCache } from "lru-cache";
import { cloneJson, jsonEqual } from "../../../../lib/json/deep.ts";
import { isJsonObject, type JsonObject } from "../../../../lib/json/object.ts";
import { ApiError } from "../../errors.ts";
import type { StoredKind } from "../../kind.ts";
import { type KubeObject, type ManagedFieldsEntry, now } from "../../object-meta.ts";
import { FieldSet } from "./field-set.ts";
import { matchingLastApplied, refreshLastApplied } from "./last-applied.ts";
import { isSameManager, type Manager, type Owner, parseOwners, toEntries } from "./owners.ts";
import { claimedFields, compare, merge, removeReleased } from "./typed-value.ts";

export interface Writer {
  manager: string;
  subresource?: "status";
}

const maxConflictsShown = 200;

const leaves = (...names: string[]): JsonObject => Object.fromEntries(names.map((name) => [`f:${name}`, {}]));

const serverSetFields = FieldSet.parse({
  ...leaves("apiVersion", "kind"),
  "f:metadata": {
    ".": {},
    ...leaves("name", "namespace", "uid", "selfLink"),
    ...leaves("resourceVersion", "generation", "creationTimestamp", "managedFields"),
  },
});

/** Returns the part of `fields` that this writer can own. As on a CRD, metadata counts through /status too. */
function writable(fields: FieldSet, { subresource }: Writer): FieldSet {
  return fields.without(subresource ? "spec" : "status");
}

function diffFields(
  kind: StoredKind,
  live: object,
  next: object,
  writer: Writer,
): [changed: FieldSet, removed: FieldSet] {
  const { changed, removed } = compare(kind.schema, live, next);
  return [writable(changed, writer).minus(serverSetFields), writable(removed, writer)];
}

const fieldsByOutline = new LRUCache<string, FieldSet>({ max: 64 });
const maxOutlineLength = 4096;

/** Objects are mostly made from a few templates, so the fields of a create are worked out once for each outline. */
function findCreatedFields(kind: StoredKind, object: KubeObject, writer: Writer): FieldSet {
  const outline = kind.apiVersion + kind.kind + writeOutline(object);
  const known = fieldsByOutline.get(outline);
  if (known) return known;
  const [fields] = diffFields(kind, {}, object, writer);
  if (fields.isEmpty || outline.length > maxOutlineLength) return fields;
  const fieldsV1 = fields.toFieldsV1();
  const shared = FieldSet.stored(() => fieldsV1);
  fieldsByOutline.set(outline, shared);
  return shared;
}

/** Writes all that the fields of a value can depend on: its keys, and its lists, whose items may be keys too. */
function writeOutline(value: unknown): string {
  if (!isJsonObject(value)) return Array.isArray(value) ? JSON.stringify(value) : "";
  let text = "{";
  for (const key in value)
    if (value[key] !== undefined) text += `${key.length}:${key}${writeOutline(value[key])}`;
  return `${text}}`;
}

/** Returns the managedFields after a write that is not an apply. The writer takes what it changed, and never conflicts. */
export function recordUpdate(
  kind: StoredKind,
  live: KubeObject | undefined,
  next: KubeObject,
  writer: Writer,
): ManagedFieldsEntry[] | undefined {
  const owners = ownersBefore(live, writer.subresource ? undefined : next.metadata.managedFields);
  // An object whose managedFields were cleared stays untracked until the next apply.
  if (live && owners.length === 0) return undefined;
  const [changed, removed] = live
    ? diffFields(kind, live, next, writer)
    : [findCreatedFields(kind, next, writer), FieldSet.empty];
  const self: Manager = { operation: "Update", ...writer };
  const remaining = owners.map((owner) => ({ ...owner, fields: owner.fields.minus(changed).minus(removed) }));
  if (changed.isEmpty) return toEntries(remaining, kind.apiVersion);
  const fields = FieldSet.union([
    changed,
    remaining.find((owner) => isSameManager(owner, self))?.fields ?? FieldSet.empty,
  ]);
  const others = remaining.filter((owner) => !isSameManager(owner, self));
  return toEntries([...others, { time: now(), fields, ...self }], kind.apiVersion);
}

/** A write may replace the entries, or clear them with `[{}]`. Absent or unusable ones change nothing. */
function ownersBefore(live: KubeObject | undefined, sent: ManagedFieldsEntry[] | undefined): Owner[] {
  if (jsonEqual(sent, [{}])) return [];
  return (
    (sent && parseOwners(sent, "sent")) ?? parseOwners(live?.metadata.managedFields ?? [], "stored") ?? []
  );
}

/** Returns the object that results from applying `config`, with its managedFields. */
export function applyConfiguration(
  kind: StoredKind,
  live: KubeObject | undefined,
  config: JsonObject,
  writer: Writer,
  force: boolean,
): KubeObject {
  const self: Manager = { ...writer, operation: "Apply" };
  const tracked = ownersBefore(live, undefined);
  const owners = live && tracked.length === 0 ? [firstOwner(kind, live, writer)] : tracked;
  const others = owners.filter((owner) => !isSameManager(owner, self));
  const earlier = owners.find((owner) => isSameManager(owner, self));

  const claimed = writable(claimedFields(kind.schema, config), writer);
  const stillOwned = FieldSet.union([claimed, serverSetFields, ...others.map((owner) => owner.fields)]);
  const merged = merge(kind.schema, live ?? {}, config);
  const next = cloneJson(
    removeReleased(kind.schema, merged, earlier?.fields ?? FieldSet.empty, stillOwned),
  ) as KubeObject;

  const [changed, removed] = diffFields(kind, live ?? {}, next, writer);
  const isKubectl = writer.manager === "kubectl";
  if (live && !force)
    refuseConflicts(kind, others, isKubectl ? changed.minus(matchingLastApplied(kind, live)) : changed);
  const time = changed.isEmpty && removed.isEmpty ? earlier?.time : now();
  next.metadata.managedFields = toEntries(
    [
      ...others.map((owner) => ({ ...owner, fields: owner.fields.minus(changed).minus(removed) })),
      { ...self, time, fields: claimed.minus(serverSetFields) },
    ],
    kind.apiVersion,
  );
  if (isKubectl) refreshLastApplied(next, config);
  return next;
}

function firstOwner(kind: StoredKind, live: KubeObject, writer: Writer): Owner {
  const [fields] = diffFields(kind, {}, live, writer);
  return { ...writer, manager: "before-first-apply", operation: "Update", time: now(), fields };
}

function refuseConflicts(kind: StoredKind, others: Owner[], changed: FieldSet): void {
  let room = maxConflictsShown;
  const conflicts = others.flatMap((owner) => {
    const fields: string[] = [];
    for (const path of owner.fields.intersect(changed).paths()) {
      if (room-- <= 0) break;
      fields.push(path);
    }
    return fields.length > 0 ? [{ who: describe(kind, owner), fields }] : [];
  });
  const causes = conflicts.flatMap(({ who, fields }) =>
    fields.map((field) => ({ reason: "FieldManagerConflict", message: `conflict with ${who}`, field })),
  );
  if (causes.length === 0) return;
  const list = conflicts
    .map(({ who, fields }) => [`conflicts with ${who}:`, ...fields].join("\n- "))
    .join("\n");
  const summary =
    causes.length === 1
      ? `1 conflict: ${causes[0]?.message}: ${causes[0]?.field}`
      : `${causes.length} conflicts: ${list}`;
  throw new ApiError("Conflict", `Apply failed with ${summary}`, { causes });
}

function describe(kind: StoredKind, { manager, operation, subresource }: Manager): string {
  const through = subresource ? ` with subresource "${subresource}"` : "";
  return `${JSON.stringify(manager.slice(0, 128))}${through}${operation === "Update" ? ` using ${kind.apiVersion}` : ""}`;
}
