import type { Logger } from "pino";
import type { Stoppable } from "../controllers/runtime/context.ts";
import { memoryShare, setMemoryLimit } from "../lib/memory/limit.ts";
import { openDataFolder } from "../storage/data-folder.ts";
import type { Inspection } from "../storage/folder/inspect.ts";
import { defaultRetention } from "../storage/log.ts";
import type { Storage } from "../storage/storage.ts";
import { loadEtcdOptions } from "./etcd-options.ts";
import type { ServeFlags } from "./flags.ts";
import { apiGroups, groupNames } from "./groups.ts";
import { buildId } from "./package-info.ts";
import { loadSourceOptions } from "./source-options.ts";
import type { Listening, Tuning } from "./wiring.ts";

export interface Server extends Listening {
  stop(): Promise<void>;
}

/** Resolves once the server is ready. A failed start leaves nothing running. */
export async function startServer(
  flags: ServeFlags,
  logger: Logger,
  tuning: Tuning = {},
  inspection?: Promise<Inspection>,
): Promise<Server> {
  setMemoryLimit(flags.memoryLimit);
  if (flags.register && !flags.kubeconfig)
    throw new Error("--register needs --kubeconfig, which names the cluster to register with");
  const sourceOptions = await loadSourceOptions(flags);
  const build = tuning.build ?? buildId();
  const running: Stoppable[] = [];
  const stop = async (): Promise<void> => {
    for (const part of running.splice(0).reverse()) await part.stop();
  };
  try {
    // Most of the program loads while the log opens.
    const loading = Promise.all([
      import("./wiring.ts"),
      ...groupNames.map((name) => apiGroups[name].registry()),
    ]);
    const storage = await openStorage(flags, build, logger, tuning, inspection);
    running.push({ stop: () => storage.close() });
    const [{ wire }] = await loading;
    return { ...(await wire({ flags, tuning, logger, build, storage, sourceOptions }, running)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function openStorage(
  flags: ServeFlags,
  build: string,
  logger: Logger,
  { retention = { ...defaultRetention, bytes: memoryShare("history") } }: Tuning,
  inspection: Promise<Inspection> | undefined,
): Promise<Storage> {
  const etcd = await loadEtcdOptions(flags);
  if (!etcd) return openDataFolder(flags.dataDir, retention, { logger, inspection });
  const { openEtcd } = await import("../storage/etcd/etcd-storage.ts");
  return openEtcd({ ...etcd, folder: flags.dataDir, build, logger, retention });
}
