// An Owner is an entry of metadata.managedFields, with its fields parsed.
import type { ManagedFieldsEntry } from "../../object-meta.ts";
import { FieldSet } from "./field-set.ts";

export interface Manager {
  manager: string;
  operation: "Apply" | "Update";
  subresource?: string;
}

export interface Owner extends Manager {
  time?: string;
  fields: FieldSet;
}

const maxUpdateOwners = 10;

export function isSameManager(a: Manager, b: Manager): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

/** Returns undefined when any entry is unusable. */
export function parseOwners(
  entries: readonly ManagedFieldsEntry[],
  source: "stored" | "sent",
): Owner[] | undefined {
  try {
    return entries.map(
      ({ manager = "", operation, subresource, time, apiVersion, fieldsType, fieldsV1 = {} }) => {
        if (!operation || !apiVersion || fieldsType !== "FieldsV1") throw new Error("incomplete entry");
        const fields = source === "stored" ? FieldSet.stored(() => fieldsV1) : FieldSet.parse(fieldsV1);
        return { manager, operation, subresource: subresource || undefined, time, fields };
      },
    );
  } catch {
    return undefined;
  }
}

export function toEntries(owners: Owner[], apiVersion: string): ManagedFieldsEntry[] | undefined {
  const entries = poolOldest(owners.filter((owner) => !owner.fields.isEmpty).sort(byOperationAndAge))
    .sort(byOperationAndAge)
    .map(({ manager, operation, time, fields, subresource }) => ({
      manager,
      operation,
      apiVersion,
      time,
      fieldsType: "FieldsV1",
      fieldsV1: fields.toFieldsV1(),
      subresource,
    }));
  return entries.length > 0 ? entries : undefined;
}

function byOperationAndAge(a: Owner, b: Owner): number {
  const rank = (owner: Owner): string =>
    [owner.operation, owner.time, owner.manager, owner.subresource].join("\0");
  return rank(a) < rank(b) ? -1 : 1;
}

/** Many one-off writers must not grow an object without end: the oldest are pooled, as in Kubernetes. */
function poolOldest(oldestFirst: Owner[]): Owner[] {
  const pool: Manager = { manager: "ancient-changes", operation: "Update" };
  const updaters = oldestFirst.filter((owner) => owner.operation === "Update");
  if (updaters.length <= maxUpdateOwners) return oldestFirst;
  const newest = updaters.filter((owner) => !isSameManager(owner, pool)).slice(1 - maxUpdateOwners);
  const pooled = updaters.filter((owner) => !newest.includes(owner));
  const fields = FieldSet.union(pooled.map((owner) => owner.fields));
  return [
    ...oldestFirst.filter((owner) => owner.operation !== "Update"),
    ...newest,
    { ...pool, time: pooled.at(-1)?.time, fields },
  ];
}
