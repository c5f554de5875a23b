import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../lib/text/duration.ts";
import { withConnection, withConnectionFlags } from "../connection.ts";
import { repeated } from "../flag-values.ts";
import type { MigrateFlags } from "../migrate/migrate.ts";

export function addMigrate(program: Command): void {
  const command = program
    .command("migrate")
    .description("take a cluster over from another installer")
    .command("olm")
    .summary("take over the catalogs and extensions of OLM v1")
    .description(
      "Take over the catalogs and extensions of OLM v1, whose controllers must be stopped. Each extension is pinned to its installed bundle, and its objects are adopted in place. Nothing is deleted. After an interruption, run it again.",
    )
    .option("--dry-run", "say what would be done, and change nothing; OLM may still run")
    .option("--skip <extension>", "leave this extension to OLM (repeatable)", repeated(String))
    .addOption(
      new Option("--timeout <duration>", "how long to wait for each catalog and extension")
        .argParser(parseTimeout)
        .default(300_000, "5m"),
    );
  withConnectionFlags(command).action(async (flags: MigrateFlags) => {
    const { migrateOlm } = await import("../migrate/migrate.ts");
    await withConnection(flags, (connection) => migrateOlm(connection, flags));
  });
}

function parseTimeout(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(`It ${(error as Error).message}.`);
  }
}
