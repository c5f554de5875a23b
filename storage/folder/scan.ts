import { on } from "node:events";
import { Worker } from "node:worker_threads";
import { scanDatabase } from "../leveldb/database.ts";
import type { LevelRecord } from "../leveldb/encoding.ts";
import { decodeRecord, hasChecksum, type LogRecord, objectPrefix } from "./records.ts";

/** A Version replaces what the scan found earlier for its key. A version without a record is a deletion. */
export type Version = [key: string, record: LogRecord | undefined, isMigrated: boolean];

export interface ScanRequest {
  folder: string;
  /** A salvage also reads what LevelDB would skip, and so finds the newest intact record of each key. */
  isSalvage: boolean;
}

export interface ScanResult {
  problems: string[];
  /** The newest record of each of these keys is damaged. An older one may have taken its place. */
  damagedKeys: string[];
}

export type ScanMessage = Version[] | ScanResult;

/** Reads the records in LevelDB's files, and gives `takeVersion` those that are intact. */
export function scanRecords(
  { folder, isSalvage }: ScanRequest,
  takeVersion: (version: Version) => void,
): ScanResult {
  const [newest, damaged] = [new Map<string, number>(), new Map<string, number>()];
  const isSuperseded = (key: string, sequence: number): boolean => sequence < (newest.get(key) ?? 0);
  const revisions = new Map<string, number>();
  const take = ({ key, sequence, value, isSuspect }: LevelRecord): void => {
    if (!isSalvage && isSuperseded(key, sequence)) return;
    const isMigrated = !!value && hasChecksum(value);
    const record = value && decodeRecord(key, value);
    // Only a record's own checksum can vouch for it when LevelDB's has failed.
    const isIntact = isSuspect ? record && isMigrated : record || !value;
    if (!isIntact) return void damaged.set(key, Math.max(sequence, damaged.get(key) ?? 0));
    if (isSalvage) {
      // Damage can change a sequence, so an object's versions are ordered by the revisions under their checksums.
      const revision = record && key.startsWith(objectPrefix) ? Number(record.header) : 0;
      const known = revisions.get(key);
      if (revision && known && revision !== known ? revision < known : isSuperseded(key, sequence)) return;
      revisions.set(key, revision);
    }
    newest.set(key, sequence);
    takeVersion([key, record, isMigrated]);
  };
  const problems: string[] = [];
  scanDatabase(folder, { isSalvage, take, report: (problem) => problems.push(problem) });
  const damagedKeys = [...damaged].flatMap(([key, sequence]) => (isSuperseded(key, sequence) ? [] : key));
  return {
    problems: [...problems, ...damagedKeys.map((key) => `the record ${key} fails its checksum`)],
    damagedKeys,
  };
}

/** Does the work of `scanRecords` in a thread of its own, so that the rest of the program can load meanwhile. */
export async function scanRecordsInWorker(
  request: ScanRequest,
  takeVersion: (version: Version) => void,
): Promise<ScanResult> {
  const worker = new Worker(new URL("./scan-worker.js", import.meta.url), {
    workerData: request,
    execArgv: [],
  });
  for await (const [message] of on(worker, "message") as AsyncIterable<[ScanMessage]>) {
    if (!Array.isArray(message)) return message;
    for (const version of message) takeVersion(version);
  }
  throw new Error("the thread that reads the log has ended");
}
