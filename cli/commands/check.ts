import type { Command } from "commander";
import type { CheckFlags } from "../check.ts";

export function addCheck(program: Command): void {
  program
    .command("check")
    .description("verify the log and content of a data folder without changing them; exits with 1 on damage")
    .option("--data-dir <dir>", "the data folder to verify", ".chandler")
    .option("--salvage <file>", "write the intact objects and content to this file, as a backup")
    .action(async (flags: CheckFlags) => (await import("../check.ts")).check(flags));
}
