import { setTimeout as delay } from "node:timers/promises";
import { retryTransient } from "../../cluster/retry.ts";
import { findCondition } from "../../registry/generic/conditions.ts";
import type { Profile } from "../../registry/release/profile.ts";
import type { RolloutSpec, RolloutStatus, WaveStatus } from "../../registry/release/rollout-fields.ts";
import type { Connection } from "../connection.ts";
import { print } from "../output.ts";
import { isTerminal } from "../terminal/style.ts";
import { type Cell, table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";

const barWidth = 20;
const pollMs = 500;
/** With their pauses, this many attempts last about a minute. */
const watchAttempts = 16;
const haltedExitCode = 2;

type State = "complete" | "halted" | "paused" | "rolling out";

async function locate(connection: Connection, name: string): Promise<string> {
  const namespace = encodeURIComponent(connection.namespace);
  return `${await connection.groupPath("release")}/namespaces/${namespace}/profiles/${encodeURIComponent(name)}`;
}

async function readProfile({ client }: Connection, path: string): Promise<Profile> {
  const profile = await client.request<Profile>("GET", path);
  if (!profile.spec.rollout)
    throw new Error(
      `the Profile ${profile.metadata.name} has no spec.rollout, so it updates all its Targets at once; add one to use waves`,
    );
  return profile;
}

function describeMissingRevision(profile: Profile): string {
  const cause = findProblem(profile) ?? `see whether the Release ${profile.spec.releaseRef.name} is Ready`;
  return `the Profile ${profile.metadata.name} has no revision yet: ${cause}`;
}

function requireRevision(profile: Profile): RolloutStatus {
  if (!profile.status?.rollout) throw new Error(describeMissingRevision(profile));
  return profile.status.rollout;
}

/** A full block is a Target that has the revision, and an x one that has reported a failure. */
function drawBar({ targets, updated, failed }: WaveStatus): Cell {
  const broken = Math.ceil((barWidth * failed) / (targets || 1));
  const full = Math.max(Math.floor((barWidth * updated) / (targets || 1)) - broken, 0);
  const text = `${"█".repeat(full)}${"x".repeat(broken)}`.padEnd(barWidth, "░");
  return { text, style: failed > 0 ? "red" : updated === targets ? "green" : "yellow" };
}

/** The waves keep their counts while the Release has no version, so the bindings must be ready too. */
function describeState({ spec, status: { rollout, readyTargets = 0 } = {} }: Profile): State {
  const { waves = [], revision, completedRevision } = rollout ?? {};
  const updated = waves.reduce((sum, wave) => sum + wave.updated, 0);
  if (waves.some(({ waitingFor }) => waitingFor === "Fix")) return "halted";
  if (
    revision &&
    revision === completedRevision &&
    waves.every(({ doneTime }) => doneTime) &&
    readyTargets >= updated
  )
    return "complete";
  return spec.rollout?.paused ? "paused" : "rolling out";
}

/** Returns what keeps the Release from a Target, other than its wave or a push that is under way. */
function findProblem({ status }: Profile): string | undefined {
  const conditions = ["Ready", "Published"].map((type) => findCondition(status, type));
  return conditions.find((condition) => condition?.status === "False" && condition.reason !== "Pending")
    ?.message;
}

/** With `fit`, no line wraps, so that a watch can count the lines that it must erase. */
function draw(profile: Profile, fit: boolean): string {
  const { rollout } = profile.status ?? {};
  if (!rollout) return table(["problem"], [[describeMissingRevision(profile)]], { fit });
  const rows = rollout.waves.map((wave) => [
    wave.name,
    drawBar(wave),
    `${wave.updated}/${wave.targets}`,
    String(wave.installed),
    String(wave.failed),
    wave.message,
  ]);
  const problem = findProblem(profile);
  return [
    `${safeLine(`Revision ${rollout.revision} is ${describeState(profile)}`)}\n`,
    table(["wave", "progress", "updated", "installed", "failed", "status"], rows, { fit }),
    problem ? table(["problem"], [[problem]], { fit }) : "",
  ].join("");
}

export async function status(
  connection: Connection,
  name: string,
  { watch }: { watch?: boolean },
): Promise<void> {
  const path = await locate(connection, name);
  if (!watch) {
    const profile = await readProfile(connection, path);
    requireRevision(profile);
    return print(draw(profile, false));
  }
  for (let shown = ""; ; await delay(pollMs)) {
    // A rollout can take hours, so the watch outlasts a restart of the server.
    const profile = await retryTransient(watchAttempts, () => readProfile(connection, path));
    if (profile.status?.observedGeneration !== profile.metadata.generation) continue;
    const text = draw(profile, true);
    // A terminal gets the new picture in place of the old one.
    const erase = isTerminal(process.stdout) ? `\x1b[${shown.split("\n").length - 1}F\x1b[J` : "\n";
    if (text !== shown) print((shown && erase) + text);
    shown = text;
    const state = describeState(profile);
    if (state === "halted") process.exitCode = haltedExitCode;
    if (state === "halted" || state === "complete") return;
  }
}

async function steer(
  connection: Connection,
  name: string,
  change: (profile: Profile) => [RolloutSpec, string],
): Promise<void> {
  const path = await locate(connection, name);
  const [rollout, outcome] = change(await readProfile(connection, path));
  await connection.client.request("PATCH", path, {
    body: { spec: { rollout } },
    contentType: "application/merge-patch+json",
  });
  print(`${safeLine(`profile/${name} ${outcome}`)}\n`);
}

export function approve(connection: Connection, name: string, flags: { revision?: string }): Promise<void> {
  return steer(connection, name, (profile) => {
    const { revision } = requireRevision(profile);
    if (flags.revision && flags.revision !== revision)
      throw new Error(`the present revision is ${revision}, not ${flags.revision}, so nothing was approved`);
    if (!profile.spec.rollout?.waves?.some(({ approval }) => approval === "Manual"))
      throw new Error(`no wave of the Profile ${name} has approval: Manual, so there is nothing to approve`);
    return [{ approved: revision }, `approved for revision ${revision}`];
  });
}

export function pause(connection: Connection, name: string): Promise<void> {
  return steer(connection, name, () => [{ paused: true }, "paused"]);
}

export function resume(connection: Connection, name: string): Promise<void> {
  return steer(connection, name, () => [{ paused: false }, "resumed"]);
}
