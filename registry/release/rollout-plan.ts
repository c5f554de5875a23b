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
  /** The Target has looked at the binding, and lacks only its wave's permission. */
  isWaiting: boolean;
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
  /** This map gives, by key, the revision that a member is newly allowed. */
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
  const settledMs = isRecovering
    ? members.reduce((latest, { createdMs }) => Math.max(latest, createdMs), 0) + settleMs
    : 0;

  let hold: Wait | undefined;
  if (spec.paused) hold = { waitingFor: "Resume", message: "spec.rollout.paused is set" };
  else if (failure)
    hold = {
      waitingFor: "Fix",
      message: `${failure.key} has reported a failure; change the Release, or go back`,
    };
  else if (settledMs > nowMs)
    hold = { waitingFor: "Bindings", message: "waiting briefly for further Targets" };

  const allowances = new Map(
    members
      .filter((member) => isUpdated(member) && member.allowed !== revision)
      .map(({ key }) => [key, revision]),
  );
  const waves: WaveStatus[] = [];
  let dueMs = settledMs > nowMs ? settledMs : undefined;
  let earlier: Wait | undefined;
  for (const [wave, own] of groupByWave(input)) {
    const before = previous?.waves.find(({ name }) => name === wave.name);
    const lacksApproval = wave.approval === "Manual" && spec.approved !== revision && !goingBack;
    const gate =
      earlier ??
      (lacksApproval
        ? { waitingFor: "Approval" as const, message: `set spec.rollout.approved to ${revision}` }
        : undefined);
    const isOpen = !hold && !gate;
    const outstanding = own.filter((member) => !isDone(member));
    const updated = own.filter(isUpdated);
    // A wave that has the revision already is done without its gate. An empty one proves nothing.
    const isFinished = outstanding.length === 0 && (!gate || updated.length > 0);
    const has = isFinished && updated.length > 0 ? revision : before?.revision;

    const waiting = own.filter((member) => member.isWaiting && member.allowed !== revision);
    if (isOpen) {
      const room =
        (wave.maxConcurrent ?? Infinity) - outstanding.filter((member) => member.allowed === revision).length;
      for (const { key } of waiting.slice(0, Math.max(room, 0))) allowances.set(key, revision);
    } else {
      const forNewcomers = has ?? previous?.completedRevision;
      if (forNewcomers && !spec.paused && !(failure && forNewcomers === revision))
        for (const { key, hasChart, allowed } of waiting)
          if (!hasChart && allowed !== forNewcomers) allowances.set(key, forNewcomers);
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

  const isComplete = members.length > 0 && waves.every(({ doneTime }) => doneTime);
  const wasPremature = isRecovering && previous?.completedRevision === revision && !goingBack;
  const completedRevision = isComplete ? revision : wasPremature ? undefined : previous?.completedRevision;
  return {
    status: { revision, completedRevision, goingBack: goingBack || undefined, waves },
    allowances,
    dueMs,
  };
}

function describeProgress(outstanding: Member[], isUpdated: (member: Member) => boolean): Wait {
  const unpushed = outstanding.find((member) => !isUpdated(member));
  return unpushed
    ? { waitingFor: "Pushes", message: `${unpushed.key} does not have the revision yet` }
    : { waitingFor: "Reports", message: `${outstanding[0]?.key} has not reported the installation yet` };
}

/** A timestamp has whole seconds. It is rounded up, so that no soak is cut short. */
function toTimestamp(ms: number): string {
  return new Date(Math.ceil(ms / 1000) * 1000).toISOString().replace(".000Z", "Z");
}
