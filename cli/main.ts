#!/usr/bin/env node
import { basename } from "node:path";
import { withLeadingFlagsLast } from "./connection.ts";
import { buildProgram } from "./program.ts";
import { tell } from "./terminal/style.ts";

const calledAs = basename(process.argv[1] ?? "");
const program = buildProgram(calledAs.startsWith("kubectl-") ? "kubectl chandler" : "chandler");
// kubectl completes the arguments of a plugin by running the program kubectl_complete-PLUGIN.
const args = [...(calledAs.startsWith("kubectl_complete-") ? ["__complete"] : []), ...process.argv.slice(2)];

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE") return;
  tell(`cannot write the output: ${error.message}`, "error");
  process.exitCode = 1;
});

try {
  if (args[0] === "__complete") (await import("./completion/complete.ts")).complete(program, args.slice(1));
  else await program.parseAsync(withLeadingFlagsLast(args), { from: "user" });
} catch (error) {
  tell((error as Error).message, "error");
  process.exitCode = 1;
}
// The process exits once its output is flushed, without waiting for worker threads that are still busy.
process.stdout.write("", () => process.stderr.write("", () => process.exit()));
