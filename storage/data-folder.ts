import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { ContentStore } from "./content-store.ts";
import { ignoreMissing, writeDurably } from "./durable-files.ts";
import { LevelLog } from "./level-log.ts";
import type { Log, Retention } from "./log.ts";
import { type Replicas, type Storage, storageFormat } from "./storage.ts";

/** Opens the log and the content store in `folder`, which is created if need be. New revisions are past `issued`. */
export async function openDataFolder(
  folder: string,
  retention?: Retention,
  issued?: number,
): Promise<Storage> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  await checkFormat(join(folder, "format"));
  // The log comes first: its lock keeps a second process away from the content.
  const log = await LevelLog.open(join(folder, "log"), retention, issued);
  try {
    const content = await ContentStore.open(join(folder, "content"));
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

async function checkFormat(file: string): Promise<void> {
  const recorded = (await readFile(file, "utf8").catch(ignoreMissing))?.trim();
  if (recorded === undefined) return writeDurably(file, `${storageFormat}\n`);
  if (recorded === String(storageFormat)) return;
  throw new Error(
    Number(recorded) > storageFormat
      ? `${file} records storage format ${recorded}, and this version reads format ${storageFormat}: run a newer Chandler`
      : `${file} does not hold a storage format version: is this a Chandler data folder?`,
  );
}
