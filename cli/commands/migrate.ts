import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../lib/text/duration.ts";
import { withConnection, withConnectionFlags } from "../connection.ts";
import { repeated } from "../flag-values.ts";
import type { MigrateFlags } from "../migrate/migrate.ts";

export function addMigrate(program: Command): void {
  const migrate = program.command("migrate").description("take a cluster over from another installer");
  const v1 = migrate
    .command("olm")
    .summary("take over the catalogs and extensions of OLM v1")
    .description(
      "Take over the catalogs and extensions of OLM v1, whose controllers must be stopped. Each extension is pinned to its installed bundle, and its objects are adopted in place. Nothing is deleted. After an interruption, run it again.",
    );
  const v0 = migrate
    .command("olm-v0")
    .summary("take over the catalogs and operators of OLM v0")
    .description(
      "Take over the CatalogSources and operators of OLM v0, whose controllers must be stopped. Each operator becomes an extension that is named as its package and pinned to its installed bundle, and its objects are adopted in place. Its Subscription, its CSV and the roles that Chandler's replace are deleted last. After an interruption, run it again.",
    );
  v0.option("--rbac", "print the roles that the OperatorGroups' service accounts need, and change nothing");
  addAction(v1, "v1");
  addAction(v0, "v0");
}

function addAction(command: Command, generation: "v0" | "v1"): void {
  command
    .option("--dry-run", "say what would be done, and change nothing; OLM may still run")
    .option("--skip <extension>", "leave this extension to OLM (repeatable)", repeated(String))
    .addOption(
      new Option("--timeout <duration>", "how long to wait for each catalog and extension")
        .argParser(parseTimeout)
        .default(300_000, "5m"),
    );
  withConnectionFlags(command).action(async (flags: MigrateFlags) => {
    const { migrate } = await import("../migrate/migrate.ts");
    await withConnection(flags, (connection) => migrate(connection, generation, flags));
  });
}

function parseTimeout(text: string): number {
  try {
    return parseDuration(text);
  } catch (error) {
    throw new InvalidArgumentError(`It ${(error as Error).message}.`);
  }
}
