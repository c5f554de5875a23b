import { isObjectKey } from "../../registry/generic/version-record.ts";
import { type EtcdFlags, loadEtcdOptions } from "../../server/etcd-options.ts";
import { restoreIntoEtcd, restoreIntoFolder } from "../../storage/backup/restore.ts";
import { withProgress } from "../terminal/progress.ts";
import { report } from "./report.ts";

export async function restore(file: string, flags: EtcdFlags & { dataDir?: string }): Promise<void> {
  const { dataDir = "" } = flags;
  const etcd = await loadEtcdOptions(flags);
  if (!etcd === !dataDir)
    throw new Error("say where to restore to, with one of --data-dir and --etcd-servers");
  const summary = await withProgress(`Restoring ${file}`, () =>
    etcd ? restoreIntoEtcd(file, etcd, isObjectKey) : restoreIntoFolder(file, dataDir, isObjectKey),
  );
  report("Restored", summary, etcd ? `${etcd.prefix} in etcd` : dataDir);
}
