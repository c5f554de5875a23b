import type { Command } from "commander";
import type { CheckFlags } from "../check.ts";

export function addCheck(program: Command): void {
  program
    .command("check")
    .summary("check a server's data folder for damage")
    .description(
      "Check a server's data folder for damage, and change nothing in it. The exit code is 1 if it is damaged.",
    )
    .option("--data-dir <dir>", "the data folder to check", ".chandler")
    .option("--salvage <file>", "write the intact objects and content to this file, as a backup")
    .action(async (flags: CheckFlags) => (await import("../check.ts")).check(flags));
}
