import { isObjectKey } from "../../registry/generic/version-record.ts";
import { type EtcdFlags, loadEtcdOptions } from "../../server/etcd-options.ts";
import { restoreIntoEtcd, restoreIntoFolder } from "../../storage/backup/restore.ts";
import { withProgress } from "../terminal/progress.ts";
import { report } from "./report.ts";

export interface RestoreFlags extends EtcdFlags {
  dataDir?: string;
  maxUnpackedSize?: number;
}

export async function restore(file: string, flags: RestoreFlags): Promise<void> {
  const { dataDir = "" } = flags;
  const etcd = await loadEtcdOptions(flags);
  if (!etcd === !dataDir)
    throw new Error(
      "say where to restore to, with either --data-dir DIR or --etcd-servers URLS, but not both",
    );
  const options = { isData: isObjectKey, maxBytes: flags.maxUnpackedSize };
  const summary = await withProgress(`Restoring ${file}`, () =>
    etcd ? restoreIntoEtcd(file, etcd, options) : restoreIntoFolder(file, dataDir, options),
  );
  report("Restored", summary, etcd ? `${etcd.prefix} in etcd` : dataDir);
}
