import type { Command } from "commander";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";

type Flags = ConnectionFlags & { watch?: boolean; revision?: string };

export function addRollout(program: Command): void {
  const rollout = program.command("rollout").description("show and steer the waves of a Profile");
  const add = (name: "status" | "approve" | "pause" | "resume", description: string): Command =>
    withConnectionFlags(rollout.command(name).description(description), { namespaced: true })
      .argument("<profile>", "the name of the Profile")
      .action(async (profile: string, flags: Flags) => {
        const commands = await import("../rollout/rollout.ts");
        await withConnection(flags, (connection) => commands[name](connection, profile, flags));
      });
  add("status", "show each wave, and what it waits for").option(
    "-w, --watch",
    "go on until the rollout is complete; the exit code is 2 if a reported failure halts it",
  );
  add("approve", "let the Manual waves have the present revision").option(
    "--revision <hash>",
    "refuse unless this is the present revision",
  );
  add("pause", "hold every Target at the chart that it has");
  add("resume", "let a paused rollout go on");
}
