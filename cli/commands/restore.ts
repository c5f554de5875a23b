import type { Command } from "commander";
import type { RestoreFlags } from "../backup/restore.ts";
import { withEtcdFlags } from "../etcd-flags.ts";
import { parseBytes } from "../flag-values.ts";

export function addRestore(program: Command): void {
  const command = program
    .command("restore")
    .summary("restore a backup into an empty data folder or etcd prefix")
    .description(
      "Restore a backup into an empty data folder (--data-dir) or etcd prefix (--etcd-servers). Stop every server that uses it first.",
    )
    .argument("<file>", 'a file that "chandler backup" wrote')
    .option("--data-dir <dir>", "the data folder to restore into")
    .option(
      "--max-unpacked-size <quantity>",
      "refuse a backup that unpacks to more than this (default: 4Gi)",
      parseBytes(1),
    );
  withEtcdFlags(command).action(async (file: string, flags: RestoreFlags) =>
    (await import("../backup/restore.ts")).restore(file, flags),
  );
}
