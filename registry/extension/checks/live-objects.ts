// This file judges findings against the objects that a cluster holds. It runs in a worker thread.
import type { ClusterObject } from "../../../cluster/client.ts";
import { shorten } from "../../../lib/text/shorten.ts";
import type { CrdFinding } from "./crd-fields.ts";
import { nameObject } from "./crd-messages.ts";
import { type CrdSchema, toRuleName } from "./crd-schema.ts";
import { findViolations, type Violation } from "./crd-violations.ts";

/** A Comparison holds the findings between two schemas, with what is needed to judge them. */
export interface Comparison {
  findings: CrdFinding[];
  /** The objects are read in this version of the live CRD. */
  readVersion: string | undefined;
  after: CrdSchema;
  /** What is wrong with an object under one of these schemas is not the upgrade's doing. */
  baselines: CrdSchema[];
}

export interface Harm {
  findingId: string;
  message: string;
}

const identify = ({ path, message }: Violation): string => `${path} ${message}`;

function sharedLength(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return length;
}

/** A violation that no finding names, such as a rule that a new default breaks, falls to the nearest finding. */
function blame(findings: CrdFinding[], { field, keyword }: Violation): CrdFinding | undefined {
  const exact = findings.find(
    (finding) => (finding.field ?? "") === field && finding.rule === toRuleName(keyword),
  );
  // A field that the old schema did not have may come with any default.
  if (exact || keyword === "default") return exact ?? findings.find((finding) => finding.field === field);
  const closeness = ({ field: other = "", waived }: CrdFinding): number =>
    4 * sharedLength(other, field) + (field.startsWith(other) ? 2 : 0) + (waived ? 0 : 1);
  return findings.reduce((best, finding) => (closeness(finding) > closeness(best) ? finding : best));
}

/** Returns one harm for each object and finding that meet. */
export function judgeObjects({
  findings,
  after,
  baselines,
  objects,
}: Comparison & { objects: ClusterObject[] }): Harm[] {
  return objects.flatMap((object) => {
    const known = new Set(baselines.flatMap((schema) => findViolations(schema, object).map(identify)));
    const harms = new Map<string, Harm>();
    for (const violation of findViolations(after, object, baselines[0])) {
      const findingId = known.has(identify(violation)) ? undefined : blame(findings, violation)?.id;
      if (!findingId || harms.has(findingId)) continue;
      const message = `${nameObject(object)}: ${shorten(violation.path, 200) || "the object"} ${shorten(violation.message, 200)}`;
      harms.set(findingId, { findingId, message });
    }
    return [...harms.values()];
  });
}
