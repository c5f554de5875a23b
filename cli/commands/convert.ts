import type { Command } from "commander";
import { filesOption } from "../flag-values.ts";

export function addConvert(program: Command): void {
  program
    .command("convert")
    .summary("turn OLM, OCM controller and SolAr manifests into Chandler's")
    .description(
      "Print the files with their OLM v0, OLM v1, OCM controller and SolAr manifests turned into Chandler's. Comments and other documents stay. What cannot be carried is reported on standard error. No server is needed.",
    )
    .addOption(filesOption())
    .option("--strict", "exit with 1 if there is any warning")
    .action(async ({ filename, strict = false }: { filename: string[]; strict?: boolean }) =>
      (await import("../convert/convert.ts")).convert(filename, strict),
    );
}
