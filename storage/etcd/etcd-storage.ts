import { existsSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { openLevel } from "../leveldb/open.ts";
import { defaultRetention, type Retention } from "../log.ts";
import type { Logger, Storage } from "../storage.ts";
import { Etcd, type EtcdOptions } from "./client.ts";
import { EtcdContent } from "./etcd-content.ts";
import { EtcdLog } from "./etcd-log.ts";
import { EtcdReplicas } from "./replicas.ts";

export interface EtcdStorageOptions extends EtcdOptions {
  /** Each replica has a data folder of its own. Nothing in that folder needs to last. */
  folder: string;
  build: string;
  logger: Logger;
  retention?: Retention;
}

const maxGraceMs = 60_000;

/** Opens the log and the content below a prefix of etcd, as one of any number of replicas. */
export async function openEtcd(options: EtcdStorageOptions): Promise<Storage> {
  const { folder, build, logger, retention = defaultRetention } = options;
  const closers: (() => void | Promise<void>)[] = [];
  const close = async (): Promise<void> => {
    for (const closer of closers.splice(0).reverse()) await closer();
  };
  try {
    const cache = join(folder, "cache");
    await mkdir(cache, { recursive: true, mode: 0o700 });
    const lock = await openLevel(join(cache, "lock"), `${folder} as this replica's own --data-dir`);
    closers.push(() => lock.close());
    if (existsSync(join(folder, "log")))
      logger.warn(
        { folder },
        "the log in the data folder is not used with etcd; move it by backup and restore",
      );
    const etcd = new Etcd(options);
    closers.push(() => etcd.close());
    const log = await EtcdLog.open(etcd, retention, logger);
    closers.push(() => log.close());
    const replicas = await EtcdReplicas.join(etcd, log, build, logger);
    closers.push(() => replicas.leave());
    const graceMs = Math.min(retention.ageMs, maxGraceMs);
    const content = await new EtcdContent(cache, { etcd, log, graceMs }).clearStaging();
    return { log, content, replicas, close };
  } catch (error) {
    await close();
    throw error;
  }
}
