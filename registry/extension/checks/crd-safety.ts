// Whether a CRD can replace the one in the cluster without harm to stored objects and their clients.
import { createHash } from "node:crypto";
import { cloneJson } from "../../../lib/json/deep.ts";
import type { JsonObject } from "../../../lib/json/object.ts";
import { stringifySorted } from "../../../lib/json/sorted.ts";
import type { CrdFinding } from "../plan/plan-fields.ts";
import { type SchemaChange, schemaChanges } from "./schema-changes.ts";

interface Version {
  name: string;
  served?: boolean;
  storage?: boolean;
  schema?: { openAPIV3Schema?: JsonObject };
}

export interface Definition {
  metadata: { name: string };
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

/** More than a spec can waive, so a CRD that has further ones is blocked by these. */
const maxFindings = 2000;

export const hasConverter = ({ spec }: Definition): boolean => spec?.conversion?.strategy === "Webhook";

const schemaOf = ({ schema }: Version): JsonObject => schema?.openAPIV3Schema ?? {};
const breaking = (rule: string, message: string, version?: string): Change => ({
  field: "",
  rule,
  isBreaking: true,
  message,
  detail: message,
  version,
});

export function crdFindings(
  live: Definition,
  next: Definition,
  waived: readonly string[] = [],
): CrdFinding[] {
  const { scope, versions = [] } = next.spec ?? {};
  const successor = (name: string): Version | undefined => versions.find((other) => other.name === name);
  const placeOf = ({ version, field, rule }: Change): string => `${version} ${field} ${rule}`;
  const forgiven = new Set(changesBetweenServed(live).map(placeOf));
  const changes: Change[] = [
    ...(scope === live.spec?.scope
      ? []
      : [breaking("scope", `the scope changed from ${live.spec?.scope} to ${scope}`)]),
    ...(live.status?.storedVersions ?? [])
      .filter((name) => !successor(name))
      .map((name) =>
        breaking("storedVersion", "it was dropped, though status.storedVersions lists it", name),
      ),
    ...(live.spec?.versions ?? []).flatMap((old) => {
      const version = successor(old.name);
      return version
        ? schemaChanges(schemaOf(old), schemaOf(version)).map((change) => ({ ...change, version: old.name }))
        : [];
    }),
    ...(hasConverter(next)
      ? []
      : changesBetweenServed(next).filter((change) => !forgiven.has(placeOf(change)))),
  ];
  const crd = next.metadata.name;
  return changes.slice(0, maxFindings).map((change) => {
    const { version, field, rule, isBreaking, message, detail } = change;
    // An id covers the values too, so that a waiver never accepts a later, different change.
    const hash = createHash("sha256").update(stringifySorted(cloneJson([crd, placeOf(change), detail])));
    const id = `${rule.replace(/^x-kubernetes-/, "")}-${hash.digest("hex").slice(0, 8)}`;
    const severity = isBreaking ? "Breaking" : "Unclassified";
    return {
      id,
      crd,
      version,
      field: field || undefined,
      severity,
      message,
      waived: waived.includes(id) || undefined,
    };
  });
}

/** With no webhook, an object that is written in one served version is read unchanged in every other. */
function changesBetweenServed({ spec }: Definition): Change[] {
  const served = (spec?.versions ?? []).filter((version) => version.served).sort(oldestFirst);
  return served.flatMap((older, index) =>
    served.slice(index + 1).flatMap((newer) =>
      schemaChanges(schemaOf(older), schemaOf(newer)).map((change) => ({
        ...change,
        version: `${older.name} to ${newer.name}`,
      })),
    ),
  );
}

/** As Kubernetes ranks versions: by stability, then by number. */
function oldestFirst(a: Version, b: Version): number {
  const rank = ({ name }: Version): string => {
    const [, major, stage = "stable", minor = ""] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return major ? `${stage} ${major.padStart(9, "0")} ${minor.padStart(9, "0")}` : ` ${name}`;
  };
  return rank(a) < rank(b) ? -1 : 1;
}

export function describeFinding({ id, crd, version, field, severity, message }: CrdFinding): string {
  return `[${id}] ${[crd, version, field].filter(Boolean).join(" ")}: ${message} (${severity.toLowerCase()})`;
}
