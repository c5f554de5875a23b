import { ContentStore } from "./content-store.ts";
import { locateFiles } from "./folder/layout.ts";
import { LevelLog, type LevelLogOptions } from "./level-log.ts";
import type { Log, Retention } from "./log.ts";
import type { Replicas, Storage } from "./storage.ts";

/** Opens the log and the content store in `folder`, which is created if need be. */
export async function openDataFolder(
  folder: string,
  retention?: Retention,
  options?: LevelLogOptions,
): Promise<Storage> {
  // The log comes first: its lock keeps a second process away from the content.
  const log = await LevelLog.open(folder, retention, options);
  try {
    const content = await new ContentStore(locateFiles(folder).content, log).clearStaging();
    return { log, content, replicas: singleReplica(log), close: () => log.close() };
  } catch (error) {
    await log.close();
    throw error;
  }
}

/** The lock on the folder makes its server the leader for as long as it runs. */
function singleReplica(log: Log): Replicas {
  return {
    lead: async () => ({ log, signal: new AbortController().signal, check() {}, async resign() {} }),
    onOtherBuildGone() {},
  };
}
