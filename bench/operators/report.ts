// This file turns the results of the packages into the tables of docs/design/operator-upgrades.md.
import type { Problem } from "../../lib/errors/reason-error.ts";
import { shorten } from "../../lib/text/shorten.ts";

const steps = ["install", "upgrade", "rollback"] as const;

export type Step = (typeof steps)[number];

export interface StepResult {
  /** A step has failed when it did not do what its plan said. */
  outcome: "Done" | "Blocked" | "Failed";
  /** The step was planned and taken under LiveObjects, which gave these blockers. */
  blockers: Problem[];
  strictBlockers: Problem[];
  /** Objects of these kinds were planned to be replaced. */
  replaced: string[];
}

export interface PackageResult {
  name: string;
  from: string;
  to: string;
  steps: Partial<Record<Step, StepResult>>;
  liveObjects: number;
  /** The cluster gave these refusals for the examples that did not become live objects. */
  refusedExamples: string[];
  /** A fault is a lost field, a change by a blocked step, or a step that differed from its plan. */
  faults: string[];
}

const maxReasonLength = 420;

function formatTable(header: string[], rows: string[][]): string {
  const escape = (cell: string): string => cell.replace(/\s+/g, " ").replace(/[\\|<>*_[\]`]/g, "\\$&");
  const lines = [header, header.map(() => "---"), ...rows.map((row) => row.map(escape))];
  return lines.map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}

/** Each step's share is of the packages that passed the step before. */
function formatShares(results: PackageResult[], passes: (step: StepResult) => boolean): string[] {
  let tried = results;
  return steps.map((step) => {
    const count = tried.length;
    tried = tried.filter((result) => result.steps[step] && passes(result.steps[step]));
    return `${tried.length} of ${count}${count > 0 ? ` (${((100 * tried.length) / count).toFixed(1)}%)` : ""}`;
  });
}

export function formatReport(results: PackageResult[]): string {
  const isDone = ({ outcome }: StepResult): boolean => outcome === "Done";
  const live = formatShares(results, isDone);
  const strict = formatShares(results, (step) => isDone(step) && step.strictBlockers.length === 0);
  const blocked = results.flatMap(({ name, from, to, steps: taken }) =>
    Object.entries(taken).flatMap(([step, { blockers }]) =>
      blockers.map(({ reason, message }) => [
        `${name} ${from} to ${to}`,
        step,
        `${reason}: ${shorten(message, maxReasonLength)}`,
      ]),
    ),
  );
  const faults = results.flatMap(({ name, faults: own }) =>
    own.map((fault) => [name, shorten(fault, maxReasonLength)]),
  );
  const liveObjects = results.reduce((sum, result) => sum + result.liveObjects, 0);
  const replacing = results.filter((result) => result.steps.upgrade?.replaced.length).length;
  return [
    formatTable(
      ["Step", "`LiveObjects`", "`Strict`"],
      steps.map((step, index) => [step, live[index] ?? "", strict[index] ?? ""]),
    ),
    `Live objects: ${liveObjects}. Upgrades that replace an object: ${replacing}. Faults: ${faults.length}.`,
    ...(faults.length > 0 ? [formatTable(["Package", "Fault"], faults)] : []),
    ...(blocked.length > 0
      ? [formatTable(["Package", "Blocked at", "Reason under `LiveObjects`"], blocked)]
      : []),
  ].join("\n\n");
}
