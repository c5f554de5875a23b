import type { Command } from "commander";
import type { RestoreFlags } from "../backup/restore.ts";
import { withEtcdFlags } from "../etcd-flags.ts";
import { parseBytes } from "../flag-values.ts";

export function addRestore(program: Command): void {
  const command = program
    .command("restore")
    .description("fill an empty data folder or etcd prefix from a backup, while no server runs on it")
    .argument("<file>", "what `backup` wrote")
    .option("--data-dir <dir>", "the data folder to fill")
    .option(
      "--max-unpacked-size <quantity>",
      "refuse a backup that unpacks to more (default: 4Gi)",
      parseBytes(1),
    );
  withEtcdFlags(command).action(async (file: string, flags: RestoreFlags) =>
    (await import("../backup/restore.ts")).restore(file, flags),
  );
}
