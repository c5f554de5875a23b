// This file decides which CRD findings block an install, and which objects must be rewritten first.
import { type ClusterClient, ClusterError } from "../../../cluster/client.ts";
import { inParallel } from "../../../lib/async/in-parallel.ts";
import type { Problem } from "../../../lib/errors/reason-error.ts";
import type { TaskThread } from "../../../lib/threads/task-thread.ts";
import type { CrdFinding, CrdUpgradeSafety } from "./crd-fields.ts";
import { describeBlocker, describeWarnings } from "./crd-messages.ts";
import { chooseServedVersion, hasObjects, listPages, rewriteObjects } from "./crd-objects.ts";
import {
  type Definition,
  findStorageVersion,
  findVersion,
  hasConverter,
  schemaOf,
  type Version,
} from "./crd-safety.ts";
import type { crdTasks } from "./crd-tasks.ts";
import type { Comparison } from "./live-objects.ts";

interface CrdPair {
  live: Definition;
  next: Definition;
}

export interface CrdCheck {
  client: ClusterClient;
  worker: Pick<TaskThread<typeof crdTasks>, "run">;
  pairs: CrdPair[];
  options?: CrdUpgradeSafety;
  signal?: AbortSignal;
}

/** A migration rewrites a CRD's objects, and then takes the dropped versions out of status.storedVersions. */
export interface CrdMigration {
  name: string;
  droppedVersions: string[];
  /** A CRD without objects may drop its storage version, once this version has taken that place. */
  nextStorageVersion?: Version;
}

export interface CrdVerdict {
  findings: CrdFinding[];
  blockers: Problem[];
  warnings: string[];
  migrations: CrdMigration[];
}

const maxExamples = 5;

export async function checkCrds(check: CrdCheck): Promise<CrdVerdict> {
  const results = await inParallel(check.pairs, (pair) => checkCrd(check, pair));
  const findings = results.flatMap((result) => result.findings);
  const { enforcement = "Strict" } = check.options ?? {};
  const blocking = findings.filter((finding) => finding.blocking);
  const harmless =
    enforcement === "LiveObjects" ? findings.filter((finding) => !finding.blocking && !finding.waived) : [];
  return {
    findings,
    blockers:
      blocking.length > 0
        ? [{ reason: "UnsafeCRDChange", message: describeBlocker(blocking, enforcement) }]
        : [],
    warnings: [...results.flatMap((result) => result.warning ?? []), ...describeWarnings(harmless)],
    migrations: results.flatMap((result) => result.migration ?? []),
  };
}

async function checkCrd(
  check: CrdCheck,
  pair: CrdPair,
): Promise<{ findings: CrdFinding[]; migration?: CrdMigration; warning?: string }> {
  const { worker, options = {}, signal } = check;
  const { enforcement = "Strict" } = options;
  const findings = await worker.run("compareCrds", { ...pair, options }, { signal });
  for (const finding of findings) {
    // The cluster refuses a change of scope whatever the objects are, and unlisted changes cannot be judged.
    const isJudged = enforcement === "LiveObjects" && !["scope", "tooMany"].includes(finding.rule ?? "");
    if (!finding.waived && !isJudged && enforcement !== "None") finding.blocking = true;
  }
  if (enforcement === "LiveObjects")
    for (const comparison of groupFindings(pair, findings)) await judge(check, pair, comparison);
  // Nothing is rewritten, or tried, for an upgrade that cannot go ahead.
  const needRewrite = findings.filter(
    (finding) =>
      finding.rule === "storedVersion" || (enforcement === "LiveObjects" && mayLoseDefault(pair, finding)),
  );
  if (needRewrite.length === 0 || findings.some(({ blocking }) => blocking)) return { findings };
  try {
    return { findings, ...(await planMigration(check, pair, needRewrite)) };
  } catch (error) {
    blockOn(error, needRewrite, "the objects must be rewritten first, which is impossible");
    return { findings };
  }
}

/** An object that was stored before a default existed gets it on each read, and would lose it with the old CRD. */
function mayLoseDefault({ live }: CrdPair, { rule, version, added, waived }: CrdFinding): boolean {
  return rule === "default" && !waived && version === findStorageVersion(live)?.name && !added;
}

/** A failure to reach the cluster, or its overload, says nothing about the objects and is thrown on. */
function blockOn(error: unknown, findings: CrdFinding[], why: string): void {
  if (!ClusterError.isAnswer(error) || error.code === 429) throw error;
  for (const finding of findings)
    Object.assign(finding, { blocking: true, message: `${finding.message}; ${why}: ${error.message}` });
}

/** Groups the findings by the two schemas that they compare. A finding's version is `A` or `A to B`. */
function groupFindings({ live, next }: CrdPair, all: CrdFinding[]): Comparison[] {
  return [...new Set(all.flatMap(({ version }) => version ?? []))].flatMap((label) => {
    const findings = all.filter(({ version }) => version === label);
    const [from, to = from] = label.split(" to ");
    const isDropped = !findVersion(next, to);
    // Without a webhook, the objects of a dropped version are stored in the storage version as they are.
    const after = isDropped ? !hasConverter(live) && findStorageVersion(live) : findVersion(next, to);
    const isInUse =
      findVersion(next, to)?.served ||
      findVersion(next, to)?.storage ||
      live.status?.storedVersions?.includes(to ?? "");
    if (!after || !isInUse || findings.every(({ waived, blocking }) => waived || blocking)) return [];
    const readVersion = chooseServedVersion(live, from);
    const isMove = isDropped || (after.storage && after.name !== findStorageVersion(live)?.name);
    const baselines = [
      findVersion(live, readVersion),
      isMove || hasConverter(live) ? undefined : findVersion(live, to),
    ];
    return [
      {
        findings,
        readVersion,
        after: schemaOf(after),
        baselines: [...new Set(baselines)].flatMap((version) => (version ? [schemaOf(version)] : [])),
      },
    ];
  });
}

async function judge(
  { client, worker, signal }: CrdCheck,
  { live }: CrdPair,
  comparison: Comparison,
): Promise<void> {
  const { findings, readVersion } = comparison;
  const byId = new Map(findings.map((finding) => [finding.id, finding]));
  try {
    for await (const objects of listPages({ client, crd: live, version: readVersion, signal })) {
      for (const { findingId, message } of await worker.run(
        "judgeObjects",
        { ...comparison, objects },
        { signal },
      )) {
        const finding = byId.get(findingId) as CrdFinding;
        finding.affected ??= { count: 0, examples: [] };
        if (finding.affected.count++ < maxExamples) finding.affected.examples.push(message);
        if (!finding.waived) finding.blocking = true;
      }
    }
  } catch (error) {
    blockOn(
      error,
      findings.filter(({ waived }) => !waived),
      "the objects cannot be read",
    );
  }
}

/** Tries the rewrite as a dry run, and throws a ClusterError that says why it is impossible. */
async function planMigration(
  { client, signal }: CrdCheck,
  { live, next }: CrdPair,
  findings: CrdFinding[],
): Promise<{ migration?: CrdMigration; warning?: string }> {
  const { name } = live.metadata;
  const droppedVersions = findings.flatMap(({ rule, version }) =>
    rule === "storedVersion" && version ? [version] : [],
  );
  const storage = findStorageVersion(live)?.name ?? "";
  const resources = { client, crd: live, version: chooseServedVersion(live), signal };
  const trimming =
    droppedVersions.length > 0 ? `, and ${droppedVersions.join(", ")} leaves its status.storedVersions` : "";
  if (droppedVersions.includes(storage)) {
    if (await hasObjects(resources))
      throw new ClusterError(
        422,
        `${storage} is the storage version, and has objects; first upgrade to a bundle that serves ${storage} and stores another version`,
      );
    return {
      migration: { name, droppedVersions, nextStorageVersion: findStorageVersion(next) },
      warning: `the CRD ${name} has no objects${trimming}`,
    };
  }
  const count = await rewriteObjects(resources, true);
  if (count === 0 && !trimming) return {};
  return {
    migration: { name, droppedVersions },
    warning: `the objects of the CRD ${name} (${count}) are first rewritten in ${storage}${trimming}`,
  };
}
