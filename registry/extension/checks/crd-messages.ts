// This file words CRD findings for conditions and warnings, which give counts and the first few.
import type { ClusterObject } from "../../../cluster/client.ts";
import { pluralize } from "../../../lib/text/plural.ts";
import { shorten } from "../../../lib/text/shorten.ts";
import type { CrdFinding } from "./crd-fields.ts";

const maxInBlocker = 5;
const maxWarnings = 10;
const settings = "spec.install.preflight.crdUpgradeSafety";

export const formatValue = (value: unknown): string => shorten(JSON.stringify(value), 120);

export const nameObject = ({ metadata: { namespace, name } }: ClusterObject): string =>
  namespace ? `${namespace}/${name}` : name;

export function describeFinding({
  id,
  crd,
  version,
  field,
  severity,
  message,
  affected,
}: CrdFinding): string {
  const text = `[${id}] ${[crd, version, field].filter(Boolean).join(" ")}: ${shorten(message, 600)} (${severity.toLowerCase()})`;
  return affected
    ? `${text}, which harms ${pluralize(affected.count, "object")}, such as ${affected.examples.slice(0, 3).join(", and ")}`
    : text;
}

function countByRule(findings: CrdFinding[]): string {
  const counts = new Map<string, number>();
  for (const { rule = "" } of findings) counts.set(rule, (counts.get(rule) ?? 0) + 1);
  return [...counts]
    .sort(([, a], [, b]) => b - a)
    .map(([rule, amount]) => `${amount} ${rule}`)
    .join(", ");
}

export function describeBlocker(findings: CrdFinding[], enforcement: string): string {
  const crds = new Set(findings.map(({ crd }) => crd)).size;
  const more = findings.length - maxInBlocker;
  const remedy =
    enforcement === "Strict"
      ? `To block only on changes that harm an object in the cluster, set ${settings}.enforcement to LiveObjects`
      : "The upgrade goes on once no object is in the way";
  return [
    `${pluralize(findings.length, "finding")} in ${pluralize(crds, "CRD")} (${countByRule(findings)}): ${findings.slice(0, maxInBlocker).map(describeFinding).join("; ")}${more > 0 ? `; and ${more} more` : ""}`,
    // No setting helps a waived finding, which blocks because its migration is impossible.
    ...(findings.every(({ waived }) => waived)
      ? []
      : [remedy, `To accept a finding, add its id to ${settings}.waive, or its class to waiveRules`]),
    "An ExtensionPlan lists them all",
  ].join(". ");
}

export function describeWarnings(harmless: CrdFinding[]): string[] {
  const more = harmless.slice(maxWarnings);
  return [
    ...harmless
      .slice(0, maxWarnings)
      .map((finding) => `${describeFinding(finding)}, which harms no object in the cluster`),
    ...(more.length > 0
      ? [
          `${pluralize(more.length, "further CRD finding")} (${countByRule(more)}) harm no object in the cluster`,
        ]
      : []),
  ];
}
