import type { Command } from "commander";
import type { EtcdFlags } from "../../server/etcd-options.ts";
import { withEtcdFlags } from "../etcd-flags.ts";

export function addRestore(program: Command): void {
  const command = program
    .command("restore")
    .description("fill an empty data folder or etcd prefix from a backup, while no server runs on it")
    .argument("<file>", "what `backup` wrote")
    .option("--data-dir <dir>", "the data folder to fill");
  withEtcdFlags(command).action(async (file: string, flags: EtcdFlags & { dataDir?: string }) =>
    (await import("../backup/restore.ts")).restore(file, flags),
  );
}
