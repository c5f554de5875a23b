// This file lists what could harm stored objects when a CRD replaces the one in the cluster.
import { createHash } from "node:crypto";
import { cloneJson } from "../../../lib/json/deep.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { CrdFinding, CrdUpgradeSafety } from "./crd-fields.ts";
import { type CrdSchema, toRuleName } from "./crd-schema.ts";
import { compareSchemas, type SchemaChange } from "./schema-changes.ts";

export interface Version {
  name: string;
  served?: boolean;
  storage?: boolean;
  schema?: { openAPIV3Schema?: CrdSchema };
}

export interface Definition {
  metadata: { name: string; resourceVersion?: string };
  spec?: {
    group?: string;
    scope?: string;
    names?: { kind?: string; plural?: string };
    versions?: Version[];
    conversion?: { strategy?: string };
  };
  status?: { storedVersions?: string[] };
}

type Change = SchemaChange & { version?: string };

/** Every two served versions are compared, so a small CRD could otherwise give millions of findings. */
const maxFindings = 20_000;

export const hasConverter = ({ spec }: Definition): boolean => spec?.conversion?.strategy === "Webhook";
export const findVersion = ({ spec }: Definition, name?: string): Version | undefined =>
  spec?.versions?.find((version) => version.name === name);
export const findStorageVersion = ({ spec }: Definition): Version | undefined =>
  spec?.versions?.find(({ storage }) => storage);
export const schemaOf = ({ schema }: Version): CrdSchema => schema?.openAPIV3Schema ?? {};

function breaking(rule: string, message: string, version?: string): Change {
  return { field: "", rule, isBreaking: true, message, detail: message, version };
}

function compareVersions(before: Version, after: Version): Change[] {
  const version = before.name === after.name ? before.name : `${before.name} to ${after.name}`;
  return compareSchemas(schemaOf(before), schemaOf(after)).map((change) => ({ ...change, version }));
}

const placeOf = ({ version, field, rule }: Change): string => `${version} ${field} ${rule}`;

function* listChanges(live: Definition, next: Definition): Generator<Change> {
  const [scope, nextScope] = [live.spec?.scope, next.spec?.scope];
  if (scope !== nextScope) yield breaking("scope", `the scope changed from ${scope} to ${nextScope}`);
  for (const name of live.status?.storedVersions ?? [])
    if (!findVersion(next, name))
      yield breaking("storedVersion", "it was dropped, though status.storedVersions lists it", name);
  for (const old of live.spec?.versions ?? []) {
    const version = findVersion(next, old.name);
    if (version) yield* compareVersions(old, version);
  }
  if (hasConverter(next)) return;
  const known = new Set(hasConverter(live) ? [] : Array.from(compareServedVersions(live), placeOf));
  // The next write prunes each object by the schema of the new storage version.
  const [stored, nextStored] = [findStorageVersion(live), findStorageVersion(next)];
  const kept = findVersion(next, stored?.name);
  const moved = kept && nextStored && kept !== nextStored ? compareVersions(kept, nextStored) : [];
  for (const change of moved) known.add(placeOf(change));
  yield* moved;
  for (const change of compareServedVersions(next)) if (!known.has(placeOf(change))) yield change;
}

/** With no webhook, an object that is written in one served version is read unchanged in every other. */
function* compareServedVersions({ spec }: Definition): Generator<Change> {
  const served = (spec?.versions ?? []).filter((version) => version.served).sort(oldestFirst);
  for (const [index, older] of served.entries())
    for (const newer of served.slice(index + 1)) yield* compareVersions(older, newer);
}

/** Kubernetes ranks versions by stability, and then by number. */
function oldestFirst(a: Version, b: Version): number {
  const rank = ({ name }: Version): string => {
    const [, major, stage = "stable", minor = ""] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return major ? `${stage} ${major.padStart(9, "0")} ${minor.padStart(9, "0")}` : ` ${name}`;
  };
  return rank(a) < rank(b) ? -1 : 1;
}

export function crdFindings(
  live: Definition,
  next: Definition,
  { waive = [], waiveRules = [] }: CrdUpgradeSafety = {},
): CrdFinding[] {
  const crd = next.metadata.name;
  const waived = new Set([...waive, ...waiveRules.map(toRuleName)]);
  const toFinding = (change: Change): CrdFinding => {
    const { version, field, isBreaking, isAdded, message, detail } = change;
    const rule = toRuleName(change.rule);
    // An id covers the values too, so that a waiver never accepts a later, different change.
    const hash = createHash("sha256").update(stringifySorted(cloneJson([crd, placeOf(change), detail])));
    const id = `${rule}-${hash.digest("hex").slice(0, 8)}`;
    const severity = isBreaking ? "Breaking" : "Unclassified";
    return {
      id,
      rule,
      crd,
      version,
      field: field || undefined,
      severity,
      message,
      added: isAdded || undefined,
      waived: waived.has(id) || waived.has(rule) || undefined,
    };
  };
  const findings: CrdFinding[] = [];
  for (const change of listChanges(live, next)) {
    if (findings.length === maxFindings)
      return [
        ...findings,
        toFinding(breaking("tooMany", `more than ${maxFindings} changes cannot be checked`)),
      ];
    findings.push(toFinding(change));
  }
  return findings;
}
