// A pass over an active revision observes every object, and then applies the phases in order.
import type { ObjectReference } from "../../cluster/resource-mapper.ts";
import { inParallel } from "../../lib/async/in-parallel.ts";
import type { ObservedPhase } from "../../registry/objectdeployment/cluster-object-set.ts";
import type { Phase } from "../../registry/objectdeployment/content.ts";
import { isDefinition, isNamespace } from "../../registry/objectdeployment/manifest.ts";
import { type Finding, hasMessages, summarize, withStatus } from "./findings.ts";
import { LiveObject, type RevisionAccess, type State } from "./live-object.ts";
import { isWorkload } from "./workload-faults.ts";

export interface Pass extends RevisionAccess {
  /** These are the manifests for each of the revision's phases. */
  phases: Phase[];
  /** These are the group's later revisions, oldest first, with the objects that each has applied. */
  later: { number: number; isActive: boolean; applied: ObjectReference[] }[];
  isSuspended: boolean;
  signal: AbortSignal;
}

export type Reason =
  | "AllObjectsReady"
  | "ObjectsNotReady"
  | "WorkloadFailing"
  | "Superseded"
  | "ObjectCollision"
  | "PreconditionsNotMet"
  | "InvalidSpecification";

export interface Progress {
  reason: Reason;
  message: string;
  observedPhases: ObservedPhase[];
  objectCounts: { total: number; present: number; synced: number; ready: number };
  /** This is true when the pass wrote an object of a phase that had been complete. */
  hasRepaired: boolean;
  /** The rollout is retried, but will not go on until a person acts. */
  needsPerson?: boolean;
  /** The rollout waits for something that no watch reports, so the caller must run another pass after a pause. */
  needsRetry: boolean;
}

interface Verdict {
  reason: Reason;
  status: ObservedPhase["status"];
  findings: Finding[];
}

const inState = (objects: LiveObject[], ...states: State[]): LiveObject[] =>
  objects.filter(({ state }) => states.includes(state));

export async function rollOut(pass: Pass): Promise<Progress> {
  const { phases, later } = pass;
  const observed = pass.revision.phases;
  const objectsByPhase = phases.map((phase) => phase.objects.map((desired) => new LiveObject(pass, desired)));
  for (const [index, objects] of objectsByPhase.entries()) {
    pass.signal.throwIfAborted();
    await inParallel(objects, (object) => object.observe(observed[index]?.completedAt));
  }
  const all = objectsByPhase.flat();
  invalidateRepeats(all);
  for (const { number, applied } of later.toReversed())
    for (const object of all) object.leaveTo(number, applied);
  const lostRevision = await findLostRevision(pass, all);
  const mayAdvance = !later.some(({ isActive }) => isActive) && inState(all, "invalid").length === 0;

  const verdicts: (Verdict | undefined)[] = [];
  let hasRepaired = false;
  for (const [index, objects] of objectsByPhase.entries()) {
    pass.signal.throwIfAborted();
    // A phase that was complete is repaired whatever became of those before it. Only the newest revision advances.
    const wasComplete = observed[index]?.completedAt !== undefined;
    const isNext = mayAdvance && verdicts.every((verdict) => verdict?.reason === "AllObjectsReady");
    const mayWrite = (wasComplete || isNext) && !pass.isSuspended && !lostRevision;
    if (wasComplete || isNext) await inParallel(inState(objects, "due"), (object) => object.dryRunApply());
    const isReplacing = observed[index]?.status === "Replacing";
    if (mayWrite && (await writePhase(objects, wasComplete, isReplacing, pass.signal)))
      hasRepaired ||= wasComplete;
    await inParallel(waitingWorkloads(objects), (object) => object.diagnose());
    verdicts.push(
      wasComplete || isNext || inState(objects, "superseded", "invalid").length > 0
        ? judgePhase(objects, pass.isSuspended, isReplacing)
        : undefined,
    );
  }

  return {
    ...conclude(pass, verdicts, lostRevision),
    observedPhases: observed.map((phase, index) =>
      withStatus(phase, verdicts[index]?.status ?? "Pending", verdicts[index]?.findings),
    ),
    objectCounts: {
      total: all.length,
      present: all.filter(({ isPresent }) => isPresent).length,
      synced: inState(all, "synced").length,
      ready: inState(all, "synced", "superseded").filter((object) => !hasMessages(object)).length,
    },
    hasRepaired,
    // Pods are not watched, and neither are objects that have yet to be applied.
    needsRetry:
      waitingWorkloads(all).length > 0 ||
      verdicts.some((verdict) =>
        ["PreconditionsNotMet", "Reconciling", "Replacing"].includes(verdict?.status ?? ""),
      ),
  };
}

const waitingWorkloads = (objects: LiveObject[]): LiveObject[] =>
  inState(objects, "synced").filter((object) => hasMessages(object) && isWorkload(object.reference));

/** Only the cluster can tell that two namespaces name one cluster-scoped object. */
function invalidateRepeats(all: LiveObject[]): void {
  const seen = new Set<string>();
  for (const object of all) {
    if (seen.has(object.identity)) object.invalidate("it is cluster-scoped, and so is listed twice");
    seen.add(object.identity);
  }
}

/** Finds a revision that only the cluster knows, as after a restore. Its changes must not be rolled back unasked. */
async function findLostRevision({ later }: Pass, all: LiveObject[]): Promise<number | undefined> {
  const lost = inState(all, "superseded").filter(
    ({ laterRevision = 0 }) => !later.some(({ number }) => number === laterRevision),
  );
  if (!later.some(({ isActive }) => isActive)) await inParallel(lost, (object) => object.reclaimIfEqual());
  return inState(lost, "superseded")[0]?.laterRevision;
}

/**
 * Writes all of a phase or, when a dry run failed or something collides, none of it. A repair
 * writes what it can. Returns whether anything was written.
 */
async function writePhase(
  objects: LiveObject[],
  isRepair: boolean,
  isReplacing: boolean,
  signal: AbortSignal,
): Promise<boolean> {
  if (!isRepair && inState(objects, "collision").length > 0) return false;
  // Nothing is replaced until the stored status says so, which keeps earlier revisions from restoring it.
  if (!isRepair && !isReplacing && inState(objects, "replaceable").length > 0) return false;
  let due = isReplacing ? inState(objects, "accepted", "replaceable") : inState(objects, "accepted");
  // The dry run of an object cannot pass before its own phase has brought its namespace or CRD.
  if (!isRepair && inState(objects, "refused").length > 0)
    due = due.filter(
      ({ reference, isPresent }) => !isPresent && (isNamespace(reference) || isDefinition(reference)),
    );
  await inParallel(due, (object) => {
    signal.throwIfAborted();
    return object.write();
  });
  return due.length > 0;
}

function judgePhase(objects: LiveObject[], isSuspended: boolean, isReplacing: boolean): Verdict {
  const withMessage = (state: State, message: (object: LiveObject) => string): Finding[] =>
    inState(objects, state).map((object) => ({
      reference: object.reference,
      resource: object.resource,
      messages: [message(object)],
    }));
  const suspension = isSuspended ? ", and spec.suspend is set" : "";
  const unreplaced = withMessage("replaceable", () => `it must be replaced${suspension}`);
  const unwritten = withMessage(
    "accepted",
    ({ isPresent }) => `it ${isPresent ? "differs" : "is missing"}${suspension}`,
  );
  const candidates: Verdict[] = [
    { reason: "InvalidSpecification", status: "InvalidSpecification", findings: inState(objects, "invalid") },
    { reason: "ObjectCollision", status: "PreconditionsNotMet", findings: inState(objects, "collision") },
    { reason: "PreconditionsNotMet", status: "PreconditionsNotMet", findings: inState(objects, "refused") },
    {
      reason: "Superseded",
      status: "Superseded",
      findings: withMessage(
        "superseded",
        ({ laterRevision }) => `revision ${laterRevision} has taken it over`,
      ),
    },
    {
      reason: "ObjectsNotReady",
      status: !isSuspended && (isReplacing || unreplaced.length > 0) ? "Replacing" : "Reconciling",
      findings: [...unreplaced, ...unwritten, ...inState(objects, "terminating")],
    },
    {
      reason: "WorkloadFailing",
      status: "Stabilizing",
      findings: objects.filter(({ needsPerson }) => needsPerson),
    },
    {
      reason: "ObjectsNotReady",
      status: "Stabilizing",
      findings: objects.filter(hasMessages),
    },
  ];
  const ready: Verdict = { reason: "AllObjectsReady", status: "Ready", findings: [] };
  return candidates.find(({ findings }) => findings.length > 0) ?? ready;
}

function conclude(
  { phases }: Pass,
  verdicts: (Verdict | undefined)[],
  lostRevision: number | undefined,
): Pick<Progress, "reason" | "message" | "needsPerson"> {
  if (lostRevision) {
    const message = `the cluster has objects of revision ${lostRevision}, which this data folder does not know. Nothing is changed until you apply the manifest that made it, or delete this set to go back to its template`;
    return { reason: "Superseded", message };
  }
  const invalid = verdicts.findIndex((verdict) => verdict?.reason === "InvalidSpecification");
  const index =
    invalid >= 0 ? invalid : verdicts.findIndex((verdict) => verdict?.reason !== "AllObjectsReady");
  if (index < 0) return { reason: "AllObjectsReady", message: "all objects are applied and ready" };
  const verdict = verdicts[index];
  if (!verdict)
    return {
      reason: "Superseded",
      message: `a later revision began before phase ${phases[index]?.name} was complete`,
    };
  return {
    reason: verdict.reason,
    message: `phase ${phases[index]?.name}: ${summarize(verdict.findings)}`,
    needsPerson: verdict.findings.some(({ needsPerson }) => needsPerson),
  };
}
