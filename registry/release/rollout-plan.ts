// This file decides which Targets of a Profile may have a revision now. It is pure: the time is an input.
import { selects } from "../generic/selectors/label-selector.ts";
import {
  parseSoak,
  type RolloutSpec,
  type RolloutStatus,
  type Wave,
  type WaveStatus,
} from "./rollout-fields.ts";

/** A Member is one Target of the Profile, as its binding shows it. */
export interface Member {
  key: string;
  labels?: Record<string, string>;
  /** The binding was last allowed this revision. */
  allowed?: string;
  /** The Target's bootstrap chart holds this revision. */
  published?: string;
  /** The Target has said this of the chart that is published. */
  reported?: "Installed" | "Failed";
  hasChart: boolean;
  /** The Target holds a chart of the Release's unique name, which may be a rival's. */
  isNameInUse: boolean;
  /** The Target has looked at the binding, and lacks only its wave's permission. */
  isWaiting: boolean;
  waitingSinceMs?: number;
  /** The binding fails with this message. */
  problem?: string;
  /** A conflict keeps the Release off this Target, so no wave waits for it. */
  isLeftOut: boolean;
  createdMs: number;
}

export interface RolloutInput {
  spec: RolloutSpec;
  revision: string;
  previous: RolloutStatus | undefined;
  members: Member[];
  nowMs: number;
}

export interface RolloutPlan {
  status: RolloutStatus;
  /** This map gives, by key, the revision that a member is newly allowed. An empty one allows nothing. */
  allowances: Map<string, string>;
  /** The plan changes by itself at this time. */
  dueMs?: number;
}

type Wait = Pick<WaveStatus, "waitingFor" | "message">;

const rest: Wave = { name: "(rest)" };
/** After a lost data folder the Targets return one by one, and a wave that lacks some would look done. */
const settleMs = 10_000;

export function findWave({ waves = [] }: RolloutSpec, labels: Member["labels"]): Wave {
  return (
    waves.find(({ targetSelector }) => targetSelector && selects(targetSelector, labels)) ??
    waves.find(({ targetSelector }) => !targetSelector) ??
    rest
  );
}

function groupByWave({ spec, members }: RolloutInput): Map<Wave, Member[]> {
  const groups = new Map([...(spec.waves ?? []), rest].map((wave): [Wave, Member[]] => [wave, []]));
  for (const member of members) groups.get(findWave(spec, member.labels))?.push(member);
  if (groups.get(rest)?.length === 0) groups.delete(rest);
  return groups;
}

/** In a new or emptied store, a wave may be empty only because the Targets of a later one were created first. */
function waitsBehindEmptyWave(groups: Map<Wave, Member[]>): boolean {
  const waves = [...groups.values()];
  const firstEmpty = waves.findIndex((own) => own.length === 0);
  return firstEmpty >= 0 && waves.slice(firstEmpty).some((own) => own.some(({ isWaiting }) => isWaiting));
}

/** A rival leaves its Targets one by one, so a wave may look done only because its conflicts end a moment later. */
function findFreedBehindConflict(groups: Map<Wave, Member[]>): Member[] {
  const waves = [...groups.values()];
  const first = waves.findIndex((own) => own.some(({ isLeftOut }) => isLeftOut));
  const later = first < 0 ? [] : waves.slice(first + 1).flat();
  return later.filter(({ isWaiting, hasChart }) => isWaiting && !hasChart);
}

export function planRollout(input: RolloutInput): RolloutPlan {
  const { spec, revision, previous, members, nowMs } = input;
  const isSameRevision = previous?.revision === revision;
  const goingBack = isSameRevision ? !!previous.goingBack : previous?.completedRevision === revision;
  const needsReports = spec.waitFor === "Installed" && !goingBack;
  const isUpdated = (member: Member): boolean => member.published === revision && !member.isWaiting;
  const isDone = (member: Member): boolean =>
    member.isLeftOut || (isUpdated(member) && (!needsReports || member.reported === "Installed"));
  const failure = needsReports
    ? members.find((member) => isUpdated(member) && member.reported === "Failed")
    : undefined;
  const isRecovering = members.some(({ isWaiting, hasChart, allowed }) => isWaiting && hasChart && !allowed);
  const groups = groupByWave(input);
  const mayLackTargets = isRecovering || (!previous?.completedRevision && waitsBehindEmptyWave(groups));
  const arrivalsMs = [
    ...(mayLackTargets ? members.map(({ createdMs }) => createdMs) : []),
    ...findFreedBehindConflict(groups).flatMap(({ waitingSinceMs }) => waitingSinceMs ?? []),
  ];
  const settledMs = arrivalsMs.reduce((latest, ms) => Math.max(latest, ms + settleMs), 0);

  let hold: Wait | undefined;
  if (spec.paused)
    hold = { waitingFor: "Resume", message: "it is paused; clear spec.rollout.paused to go on" };
  else if (failure)
    hold = {
      waitingFor: "Fix",
      message: `${failure.key} has reported a failure; change the Release, or go back`,
    };
  else if (settledMs > nowMs)
    hold = {
      waitingFor: "Bindings",
      message: "it waits a few seconds, in case more Targets are about to join",
    };

  const allowances = new Map<string, string>();
  for (const member of members) {
    const { key, allowed, published } = member;
    // An unused allowance is taken back, or the Target would skip its wave if that revision returned.
    if (published && allowed !== published && allowed !== revision && (allowed || isUpdated(member)))
      allowances.set(key, published);
    // A Target whose push is delayed must not get a revision that has failed meanwhile.
    if (failure && allowed === revision && published !== revision) allowances.set(key, published ?? "");
  }
  const waves: WaveStatus[] = [];
  let dueMs = settledMs > nowMs ? settledMs : undefined;
  let earlier: Wait | undefined;
  for (const [wave, own] of groups) {
    const before = previous?.waves.find(({ name }) => name === wave.name);
    const lacksApproval = wave.approval === "Manual" && spec.approved !== revision && !goingBack;
    const gate =
      earlier ??
      (lacksApproval
        ? {
            waitingFor: "Approval" as const,
            message: `set spec.rollout.approved to ${revision}`,
          }
        : undefined);
    const isOpen = !hold && !gate;
    const outstanding = own.filter((member) => !isDone(member));
    const updated = own.filter(isUpdated);
    // A wave that has the revision already is done without its gate. An empty one proves nothing.
    const isFinished = outstanding.length === 0 && (!gate || updated.length > 0);
    // The revision may change more for a new Target than it did for these, so it must pass the gate first.
    const passed = gate ? (before?.revision ?? previous?.completedRevision) : revision;
    const has = isFinished && updated.length > 0 ? passed : before?.revision;

    const waiting = own.filter((member) => member.isWaiting && member.allowed !== revision);
    if (isOpen) {
      const underWay = outstanding.filter((member) => member.allowed === revision || isUpdated(member));
      const room = (wave.maxConcurrent ?? Infinity) - underWay.length;
      for (const { key } of waiting.slice(0, Math.max(room, 0))) allowances.set(key, revision);
    } else {
      const forNewcomers = has ?? previous?.completedRevision;
      if (forNewcomers && !spec.paused && !(failure && forNewcomers === revision))
        for (const { key, hasChart, isNameInUse, allowed } of waiting)
          if (!hasChart && !isNameInUse && allowed !== forNewcomers) allowances.set(key, forNewcomers);
    }

    const doneTime = isFinished ? (isSameRevision && before?.doneTime) || toTimestamp(nowMs) : undefined;
    const soakMs = goingBack ? 0 : parseSoak(wave.soak);
    const soakedMs = doneTime && soakMs > 0 ? Date.parse(doneTime) + soakMs : 0;
    let wait: Wait | undefined;
    if (!isFinished) wait = hold ?? gate ?? describeProgress(outstanding, isUpdated);
    else if (soakedMs > nowMs)
      wait = { waitingFor: "Soak", message: `it soaks for ${wave.soak} from ${doneTime}` };
    if (soakedMs > nowMs) dueMs = Math.min(dueMs ?? soakedMs, soakedMs);
    const count = (state: Member["reported"]): number =>
      updated.filter(({ reported }) => reported === state).length;
    waves.push({
      name: wave.name,
      targets: own.length,
      updated: updated.length,
      installed: count("Installed"),
      failed: count("Failed"),
      revision: has,
      doneTime,
      message: "it is done",
      ...wait,
    });
    // A missing approval holds the later waves too, even if this wave has nothing to change.
    if (wait) earlier ??= { waitingFor: "PreviousWave", message: `it follows the wave ${wave.name}` };
    else earlier = gate;
  }

  const isComplete = members.some(isUpdated) && waves.every(({ doneTime }) => doneTime);
  const wasPremature = isRecovering && previous?.completedRevision === revision && !goingBack;
  const completedRevision = isComplete ? revision : wasPremature ? undefined : previous?.completedRevision;
  return {
    status: { revision, completedRevision, goingBack: goingBack || undefined, waves },
    allowances,
    dueMs,
  };
}

function describeProgress(outstanding: Member[], isUpdated: (member: Member) => boolean): Wait {
  const unpushed = outstanding.filter((member) => !isUpdated(member));
  const failing = unpushed.find(({ problem }) => problem);
  if (failing)
    return { waitingFor: "Pushes", message: `${failing.key} cannot get the revision: ${failing.problem}` };
  // A Target that only waits for its turn under maxConcurrent is not what holds the wave up.
  const pushing = unpushed.find(({ isWaiting }) => !isWaiting);
  const silent = outstanding.find(isUpdated);
  return silent && !pushing
    ? { waitingFor: "Reports", message: `${silent.key} has not reported the installation yet` }
    : { waitingFor: "Pushes", message: `${(pushing ?? unpushed[0])?.key} does not have the revision yet` };
}

/** A timestamp has whole seconds. It is rounded up, so that no soak is cut short. */
function toTimestamp(ms: number): string {
  return new Date(Math.ceil(ms / 1000) * 1000).toISOString().replace(".000Z", "Z");
}
