// Inspecting a data folder reads and verifies its log, and changes no file.
import { existsSync, readFileSync } from "node:fs";
import { describeFiles, scanDatabase } from "../leveldb/database.ts";
import type { LevelRecord } from "../leveldb/encoding.ts";
import { parseMark } from "./head-mark.ts";
import { folderFormat, locateFiles } from "./layout.ts";
import {
  decodeRecord,
  type Head,
  hasChecksum,
  headKey,
  historyPrefix,
  type LogRecord,
  objectPrefix,
  sumChecksums,
} from "./records.ts";

export interface Inspection {
  format: number | undefined;
  mark: Head | undefined;
  /** A new log has no head, and neither has one of format 1. */
  head: Head | undefined;
  objects: LogRecord[];
  /** The records of history are in order. */
  history: LogRecord[];
  /** These records are of format 1, and still lack their checksums. */
  unmigrated: LogRecord[];
  /** The newest record of each of these keys is damaged. An older one may have taken its place. */
  damagedKeys: string[];
  /** The log is whole if there are no problems. */
  problems: string[];
}

export class LogInUseError extends Error {
  constructor(folder: string) {
    super(`cannot open the log in ${locateFiles(folder).log}: another process is using it`);
  }
}

/** A salvage also reads what LevelDB would skip, and so finds the newest intact record of each key. */
export function inspectFolder(folder: string, { isSalvage = false } = {}): Inspection {
  const paths = locateFiles(folder);
  const filesBefore = describeFiles(paths.log);
  const problems: string[] = [];
  const format = readFormat(paths.format, problems);
  // The mark is read before the log, which a running server only moves further ahead.
  const hasMark = existsSync(paths.head);
  const mark = hasMark ? parseMark(readFileSync(paths.head)) : undefined;
  const found = readRecords(paths.log, isSalvage, problems);
  if (!mark && (hasMark || found.head || format === folderFormat))
    problems.push(`the file head is ${hasMark ? "damaged" : "missing"}, so the log's end is unknown`);
  const inspection = { ...found, format, mark, problems };
  if (problems.length === 0) problems.push(...compareWithHead(inspection));
  // LevelDB cannot be asked for its lock without changing files, so a running server shows only by its writes.
  if (problems.length > 0 && describeFiles(paths.log) !== filesBefore) throw new LogInUseError(folder);
  return inspection;
}

function readFormat(file: string, problems: string[]): number | undefined {
  if (!existsSync(file)) return undefined;
  const format = Number(readFileSync(file, "utf8"));
  if (Number.isInteger(format) && format > folderFormat)
    throw new Error(
      `${file} records storage format ${format}, and this version reads format ${folderFormat}: run a newer Chandler`,
    );
  if (Number.isInteger(format) && format > 0) return format;
  problems.push("the file format holds no storage format version");
  return undefined;
}

function readRecords(
  folder: string,
  isSalvage: boolean,
  problems: string[],
): Omit<Inspection, "format" | "mark" | "problems"> {
  const newest = new Map<string, { sequence: number; record?: LogRecord; isMigrated?: boolean }>();
  const damaged = new Map<string, number>();
  const isSuperseded = (key: string, sequence: number): boolean =>
    sequence < (newest.get(key)?.sequence ?? 0);
  const take = ({ key, sequence, value, isSuspect }: LevelRecord): void => {
    if (isSuperseded(key, sequence)) return;
    const isMigrated = value && hasChecksum(value);
    const record = value && decodeRecord(key, value);
    // Only a record's own checksum can vouch for it when LevelDB's has failed.
    const isIntact = isSuspect ? record && isMigrated : record || !value;
    if (isIntact) newest.set(key, { sequence, record, isMigrated });
    else damaged.set(key, Math.max(sequence, damaged.get(key) ?? 0));
  };
  scanDatabase(folder, { isSalvage, take, report: (problem) => problems.push(problem) });

  const [objects, history, unmigrated]: [LogRecord[], LogRecord[], LogRecord[]] = [[], [], []];
  for (const [key, { record, isMigrated }] of newest) {
    if (record && key.startsWith(objectPrefix)) objects.push(record);
    if (record && key.startsWith(historyPrefix)) history.push(record);
    if (record && !isMigrated) unmigrated.push(record);
  }
  history.sort((a, b) => (a.key < b.key ? -1 : 1));
  const damagedKeys = [...damaged].flatMap(([key, sequence]) => (isSuperseded(key, sequence) ? [] : key));
  for (const key of damagedKeys) problems.push(`the record ${key} fails its checksum`);
  const head = newest.get(headKey)?.record;
  return { head: head && (JSON.parse(head.value) as Head), objects, history, unmigrated, damagedKeys };
}

function compareWithHead({ mark, head, objects, history }: Inspection): string[] {
  // A mark at revision 0 is written before the first head, and claims nothing yet.
  if (!head)
    return mark?.revision ? [`the log is gone: the file head records revision ${mark.revision}`] : [];
  if (head.id !== mark?.id) return ["the log and the file head come from different data folders"];
  if (head.revision < mark.revision)
    return [`the log ends at revision ${head.revision}, but the file head records ${mark.revision}`];
  if (head.objectSum !== sumChecksums(objects))
    return [`the log's ${objects.length} objects are not the ${head.objects} that were written`];
  return head.historySum === sumChecksums(history) ? [] : ["the log's history is not what was written"];
}
