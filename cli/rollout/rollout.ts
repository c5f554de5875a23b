import { setTimeout as delay } from "node:timers/promises";
import type { Profile } from "../../registry/release/profile.ts";
import type { RolloutSpec, RolloutStatus, WaveStatus } from "../../registry/release/rollout-fields.ts";
import type { Connection } from "../connection.ts";
import { print } from "../output.ts";
import { isTerminal } from "../terminal/style.ts";
import { type Cell, table } from "../terminal/table.ts";
import { safeLine } from "../terminal/text.ts";

const barWidth = 20;
const pollMs = 500;
const haltedExitCode = 2;

async function locate(connection: Connection, name: string): Promise<string> {
  const namespace = encodeURIComponent(connection.namespace);
  return `${await connection.groupPath("release")}/namespaces/${namespace}/profiles/${encodeURIComponent(name)}`;
}

async function readProfile({ client }: Connection, path: string): Promise<Profile> {
  const profile = await client.request<Profile>("GET", path);
  if (!profile.spec.rollout)
    throw new Error(`the Profile ${profile.metadata.name} has no spec.rollout, so it has no waves`);
  return profile;
}

function requireRevision({ metadata, status }: Profile): RolloutStatus {
  if (!status?.rollout)
    throw new Error(`the Profile ${metadata.name} has no revision yet; see whether its Release is Ready`);
  return status.rollout;
}

/** A full block is a Target that has the revision, and an x one that has reported a failure. */
function drawBar({ targets, updated, failed }: WaveStatus): Cell {
  const broken = Math.ceil((barWidth * failed) / (targets || 1));
  const full = Math.max(Math.floor((barWidth * updated) / (targets || 1)) - broken, 0);
  const text = `${"█".repeat(full)}${"x".repeat(broken)}`.padEnd(barWidth, "░");
  return { text, style: failed > 0 ? "red" : updated === targets ? "green" : "yellow" };
}

function draw({ revision, completedRevision, waves }: RolloutStatus): string {
  const rows = waves.map((wave) => [
    wave.name,
    drawBar(wave),
    `${wave.updated}/${wave.targets}`,
    String(wave.installed),
    String(wave.failed),
    wave.message,
  ]);
  const title = safeLine(
    `Revision ${revision} ${revision === completedRevision ? "is complete" : "is rolling out"}`,
  );
  return `${title}\n${table(["wave", "progress", "updated", "installed", "failed", "status"], rows, { fit: true })}`;
}

export async function status(
  connection: Connection,
  name: string,
  { watch }: { watch?: boolean },
): Promise<void> {
  const path = await locate(connection, name);
  if (!watch) return print(draw(requireRevision(await readProfile(connection, path))));
  for (let shown = ""; ; await delay(pollMs)) {
    const { metadata, status: state } = await readProfile(connection, path);
    if (!state?.rollout || state.observedGeneration !== metadata.generation) continue;
    const { waves } = state.rollout;
    const text = draw(state.rollout);
    // A terminal gets the new picture in place of the old one.
    const erase = isTerminal(process.stdout) ? `\x1b[${shown.split("\n").length - 1}F\x1b[J` : "\n";
    if (text !== shown) print((shown && erase) + text);
    shown = text;
    if (waves.some(({ waitingFor }) => waitingFor === "Fix")) return void (process.exitCode = haltedExitCode);
    if (waves.every(({ doneTime }) => doneTime)) return;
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
      throw new Error(`the present revision is ${revision}, not ${flags.revision}`);
    if (!profile.spec.rollout?.waves?.some(({ approval }) => approval === "Manual"))
      throw new Error(`no wave of the Profile ${name} needs an approval`);
    return [{ approved: revision }, `approved for revision ${revision}`];
  });
}

export function pause(connection: Connection, name: string): Promise<void> {
  return steer(connection, name, () => [{ paused: true }, "paused"]);
}

export function resume(connection: Connection, name: string): Promise<void> {
  return steer(connection, name, () => [{ paused: false }, "resumed"]);
}
