#!/usr/bin/env node
import { basename } from "node:path";
import { Command } from "commander";
import type { ServeFlags } from "../server/flags.ts";
import { version } from "../server/package-info.ts";
import { addBackup } from "./commands/backup.ts";
import { addCheck } from "./commands/check.ts";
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
import { withLeadingFlagsLast } from "./connection.ts";
import { withServeFlags } from "./serve-flags.ts";
import { tell } from "./terminal/style.ts";

const isPlugin = basename(process.argv[1] ?? "").startsWith("kubectl-");

const program = new Command(isPlugin ? "kubectl chandler" : "chandler")
  .description("A Kubernetes API server that answers what you can install.")
  .version(version)
  // A --version that follows a command's name belongs to that command.
  .enablePositionalOptions()
  .configureOutput({ outputError: (message) => tell(message.replace(/^error: /, ""), "error") });

const clientCommands = [
  addSearch,
  addPlan,
  addRollout,
  addQuery,
  addGraph,
  addConvert,
  addMigrate,
  addMirror,
];
for (const add of [...clientCommands, addUninstall, addBackup, addRestore, addCheck]) add(program);

withServeFlags(program.command("serve"))
  .description("run the API server, standalone or behind a cluster's aggregator")
  .action(async (flags: ServeFlags) => (await import("../server/serve.ts")).serve(flags));

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  tell(`cannot write the output: ${error.message}`, "error");
  process.exitCode = 1;
});

try {
  await program.parseAsync(withLeadingFlagsLast(process.argv.slice(2)), { from: "user" });
} catch (error) {
  tell((error as Error).message, "error");
  process.exitCode = 1;
}
// The process exits once its output is flushed, without waiting for worker threads that are still busy.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
