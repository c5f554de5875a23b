import { Command } from "commander";
import type { ServeFlags } from "../server/flags.ts";
import { version } from "../server/package-info.ts";
import { addBackup } from "./commands/backup.ts";
import { addCheck } from "./commands/check.ts";
import { addCompletion } from "./commands/completion.ts";
import { addConvert } from "./commands/convert.ts";
import { addGraph } from "./commands/graph.ts";
import { addMigrate } from "./commands/migrate.ts";
import { addMirror } from "./commands/mirror.ts";
import { addPlan } from "./commands/plan.ts";
import { addQuery } from "./commands/query.ts";
import { addRestore } from "./commands/restore.ts";
import { addRollout } from "./commands/rollout.ts";
import { addSearch } from "./commands/search.ts";
import { addUninstall } from "./commands/uninstall.ts";
import { withServeFlags } from "./serve-flags.ts";
import { tell } from "./terminal/style.ts";

const commands = [
  addSearch,
  addPlan,
  addRollout,
  addQuery,
  addGraph,
  addConvert,
  addMigrate,
  addMirror,
  addUninstall,
  addBackup,
  addRestore,
  addCheck,
  addServe,
  addCompletion,
];

/** Declares every command and flag, and parses nothing. */
export function buildProgram(name = "chandler"): Command {
  const program = new Command(name)
    .description("A Kubernetes API server that answers what you can install.")
    .version(version)
    // A --version that follows a command's name belongs to that command.
    .enablePositionalOptions()
    .configureOutput({ outputError: (message) => tell(message.replace(/^error: /, ""), "error") });
  for (const add of commands) add(program);
  return program;
}

function addServe(program: Command): void {
  withServeFlags(program.command("serve"))
    .description("run the API server, standalone or behind a cluster's aggregator")
    .action(async (flags: ServeFlags) => (await import("../server/serve.ts")).serve(flags));
}
