import { type Command, InvalidArgumentError } from "commander";
import { type ConnectionFlags, withConnection, withConnectionFlags } from "../connection.ts";
import type { PlanFlags } from "../extension/plan.ts";
import { filesOption, parseBundle } from "../flag-values.ts";
import { outputOption } from "../output.ts";

export function addPlan(program: Command): void {
  const command = program
    .command("plan")
    .summary("show what applying a ClusterExtension or a Release would do")
    .description(
      "Show what applying each ClusterExtension and Release in the files would do, and change nothing. The exit code is 2 when something blocks one.",
    )
    .addOption(filesOption())
    .option("--resolve-only", "stop after the bundle, its path and its dependencies; pull nothing")
    .option("--installed <bundle>", "start from BUNDLE@VERSION, not from what is installed", parseInstalled)
    .option("--rbac", "print only the roles and bindings that spec.install.impersonate needs, as YAML")
    .addOption(outputOption("text", "json", "yaml"));
  withConnectionFlags(command, { namespaced: true }).action(async (flags: PlanFlags & ConnectionFlags) => {
    const { plan, readRequests } = await import("../extension/plan.ts");
    const requests = await readRequests(flags);
    await withConnection(flags, (connection) => plan(connection, requests, flags));
  });
}

/** Most bundles are named after their version. */
function parseInstalled(text: string): PlanFlags["installed"] {
  const { name, version = /\.v?(\d+\.\d+\.\d+.*)$/.exec(name)?.[1] } = parseBundle(text);
  if (!version) throw new InvalidArgumentError("Expected BUNDLE@VERSION, such as etcd.v0.9.2@0.9.2.");
  return { name, version };
}
