// Restored entries get revisions past the backup's and have no history, so that every watcher must list again.
import { randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { getHeapStatistics } from "node:v8";
import { pluralize } from "../../lib/text/plural.ts";
import { openDataFolder } from "../data-folder.ts";
import {
  Etcd,
  type EtcdOptions,
  type Guard,
  put,
  retryTransient,
  type Step,
  stillIs,
  under,
} from "../etcd/client.ts";
import { leaseSeconds } from "../etcd/lease.ts";
import { refuseNesting } from "../etcd/nesting.ts";
import {
  addRow,
  countFitting,
  formatHead,
  headKey,
  needsParts,
  type Reading,
  RestoringError,
  type Row,
  readLog,
  replicaFolder,
  requestSteps,
  sendParts,
} from "../etcd/records.ts";
import { refreshUpload, upload } from "../etcd/uploads.ts";
import { entryBytes } from "../log.ts";
import { RevisionClock } from "../revision-clock.ts";
import { defaultMaxUnpackedBytes, type Summary } from "./archive.ts";
import { checkBackup, readBackup, type Sink } from "./read.ts";

/** Returns false for a key that a server writes by merely starting. A store with only such keys is empty. */
export type IsData = (key: string) => boolean;

export interface RestoreOptions {
  isData: IsData;
  /** The backup may unpack to this many bytes. */
  maxBytes?: number;
}

/** Returns the entries, which are kept in memory so that they can be stored last. */
async function unpack(
  file: string,
  maxBytes: number,
  takeContent: Sink["takeContent"],
): Promise<Map<string, string>> {
  const entries = new Map<string, string>();
  let room = getHeapStatistics().heap_size_limit / 4;
  const takeEntry = (key: string, value: string): void => {
    room -= entryBytes({ key, value });
    if (room < 0)
      throw new Error(
        `the objects in ${file} do not fit in memory: raise --max-old-space-size in NODE_OPTIONS`,
      );
    entries.set(key, value);
  };
  await readBackup(file, maxBytes, { takeEntry, takeContent });
  return entries;
}

function requireEmpty(place: string, keys: Iterable<string>, isData: IsData): void {
  const count = [...keys].filter(isData).length;
  if (count > 0)
    throw new Error(
      `${place} is not empty: it holds ${pluralize(count, "object")}; restore into an empty one`,
    );
}

export async function restoreIntoFolder(
  file: string,
  folder: string,
  { isData, maxBytes = defaultMaxUnpackedBytes }: RestoreOptions,
): Promise<Summary> {
  const summary = await checkBackup(file, { maxBytes });
  // History is dropped only once the folder is known to be empty.
  const present = await openDataFolder(folder);
  await present.close();
  const listKeys = ({ log }: typeof present): string[] => Array.from(log.range(""), ({ key }) => key);
  requireEmpty(folder, listKeys(present), isData);

  const storage = await openDataFolder(folder, { ageMs: 0, bytes: 0 }, { issued: summary.revision });
  try {
    const { log, content } = storage;
    requireEmpty(folder, listKeys(storage), isData);
    const entries = await unpack(file, maxBytes, (digest, bytes) =>
      content.stage(async (stage) => {
        await writeFile(join(stage.folder, "content"), bytes);
        await stage.commit(join(stage.folder, "content"), digest);
      }),
    );
    // Writes of one tick are one LevelDB batch, so a restore that is cut short leaves the log empty.
    await Promise.all(
      Array.from(entries, ([key, value]) => log.put(key, value, log.get(key)?.revision ?? 0)),
    );
    await log.compact();
    return summary;
  } finally {
    await storage.close();
  }
}

/** The head records that a restore is under way. No replica starts on such a prefix, but another restore may. */
export async function restoreIntoEtcd(
  file: string,
  options: EtcdOptions,
  { isData, maxBytes = defaultMaxUnpackedBytes }: RestoreOptions,
): Promise<Summary> {
  const summary = await checkBackup(file, { maxBytes });
  const etcd = new Etcd(options);
  try {
    const commit = randomUUID();
    const restoring = formatHead({ commit, floor: 0, restoring: true });
    /** A send is safe to repeat, because it also counts as done when etcd already holds `head`. */
    const send = async (guard: Guard, head: string, steps: Step[]): Promise<void> => {
      const { succeeded, results } = await retryTransient(() =>
        etcd.txn([guard], [put(headKey, head), ...steps], [{ read: { key: headKey } }]),
      );
      if (!succeeded && results[0]?.pairs[0]?.value.toString() !== head)
        throw new Error(
          `another process wrote to ${etcd.prefix} in etcd during the restore; stop it, and restore into an empty --etcd-prefix`,
        );
    };
    const present = await requireVacant(etcd, isData);
    if (present.head === undefined) await retryTransient(() => refuseNesting(etcd));
    await send(stillIs(headKey, present.head), restoring, [
      { remove: under("log") },
      { remove: under("part") },
    ]);

    const entries = await unpack(file, maxBytes, async (digest, bytes) => {
      if (!(await refreshUpload(etcd, digest))) await upload(etcd, digest, bytes);
      for await (const _ of bytes);
    });
    const clock = new RevisionClock(Math.max(summary.revision, present.revision));
    const [time, ours] = [Date.now(), stillIs(headKey, restoring)];
    let revision = clock.first;
    const rows: Row[] = [];
    const flush = (): Promise<void> =>
      send(ours, restoring, rows.splice(0, countFitting(rows, requestSteps)).flatMap(addRow));
    for (const [key, value] of entries) {
      const parts = needsParts(value) ? await sendParts(etcd, value) : undefined;
      rows.push({ revision: revision++, time, key, commit, value, parts });
      // Parts must be claimed before their lease ends.
      while (rows.length > (parts ? 0 : requestSteps)) await flush();
    }
    while (rows.length > 0) await flush();
    await clock.pass(revision);
    await send(ours, formatHead({ commit, floor: revision }), addRow({ revision, time, key: "", commit }));
    return summary;
  } finally {
    etcd.close();
  }
}

/** Returns the head and the newest revision. Throws if the prefix holds data or has replicas. */
async function requireVacant(etcd: Etcd, isData: IsData): Promise<{ head?: string; revision: number }> {
  const place = `${etcd.prefix} in etcd`;
  let reading: Reading;
  try {
    reading = await retryTransient(() => readLog(etcd, 0));
  } catch (error) {
    if (error instanceof RestoringError) return { head: error.head, revision: 0 };
    throw error;
  }
  const keys = new Set<string>();
  for (const { key, value } of reading.rows) keys[value === undefined ? "delete" : "add"](key);
  requireEmpty(place, keys, isData);
  if ((await retryTransient(() => etcd.read(under(replicaFolder)))).length > 0)
    throw new Error(
      `${place} is in use: stop every replica first, and allow ${leaseSeconds} s for one that was killed`,
    );
  return { head: reading.head, revision: reading.rows.at(-1)?.revision ?? 0 };
}
