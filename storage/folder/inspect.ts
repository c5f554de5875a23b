// Inspecting a data folder reads and verifies its log, and changes no file.
import { existsSync, readFileSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { inUse, measureFiles } from "../leveldb/database.ts";
import { parseMark } from "./head-mark.ts";
import { folderFormat, locateFiles } from "./layout.ts";
import { type Head, headKey, historyPrefix, type LogRecord, objectPrefix, sumChecksums } from "./records.ts";
import { type ScanRequest, type ScanResult, scanRecords, scanRecordsInWorker, type Version } from "./scan.ts";

/** The log is whole if there are no problems. */
export interface Inspection extends ScanResult {
  format: number | undefined;
  mark: Head | undefined;
  /** A new log has no head, and neither has one of format 1. */
  head: Head | undefined;
  objects: LogRecord[];
  /** The records of history are in order. */
  history: LogRecord[];
  /** These records are of format 1, and still lack their checksums. */
  unmigrated: LogRecord[];
}

/** A smaller log is read sooner than a worker starts. */
const workerBytes = 2 ** 21;

export async function inspectFolder(folder: string, { isSalvage = false } = {}): Promise<Inspection> {
  const paths = locateFiles(folder);
  const sizes = measureFiles(paths.log);
  const format = readFormat(paths.format);
  // The mark is read before the log, which a running server only moves further ahead.
  const hasMark = existsSync(paths.head);
  const mark = hasMark ? parseMark(readFileSync(paths.head)) : undefined;
  const fileBytes = Object.values(sizes).reduce((total, size) => total + size, 0);
  const found = await readRecords({ folder: paths.log, isSalvage }, fileBytes);
  const { problems } = found;
  if (format === 0) problems.push("the file format holds no storage format version");
  if (!mark && (hasMark || found.head || format === folderFormat))
    problems.push(`the file head is ${hasMark ? "damaged" : "missing"}, so the log's end is unknown`);
  const inspection = { ...found, format, mark };
  if (problems.length === 0) problems.push(...compareWithHead(inspection));
  // LevelDB cannot be asked for its lock without changing files, so a running server shows only by its writes.
  if (problems.length > 0 && !isDeepStrictEqual(measureFiles(paths.log), sizes))
    throw new Error(`cannot open the log in ${paths.log}: ${inUse}`);
  return inspection;
}

/** Returns undefined if the file is missing, and 0 if it is damaged. */
function readFormat(file: string): number | undefined {
  if (!existsSync(file)) return undefined;
  const format = Number(readFileSync(file, "utf8"));
  if (Number.isInteger(format) && format > folderFormat)
    throw new Error(
      `${file} records storage format ${format}, and this version reads format ${folderFormat}: run a newer Chandler`,
    );
  return Number.isInteger(format) && format > 0 ? format : 0;
}

async function readRecords(
  request: ScanRequest,
  fileBytes: number,
): Promise<Omit<Inspection, "format" | "mark">> {
  const newest = new Map<string, Version>();
  const scan = fileBytes > workerBytes ? scanRecordsInWorker : scanRecords;
  const result = await scan(request, (version) => newest.set(version[0], version));
  const [objects, history, unmigrated]: [LogRecord[], LogRecord[], LogRecord[]] = [[], [], []];
  for (const [key, record, isMigrated] of newest.values()) {
    if (record && key.startsWith(objectPrefix)) objects.push(record);
    if (record && key.startsWith(historyPrefix)) history.push(record);
    if (record && !isMigrated) unmigrated.push(record);
  }
  history.sort((a, b) => (a.key < b.key ? -1 : 1));
  const head = newest.get(headKey)?.[1];
  return { ...result, head: head && (JSON.parse(head.value) as Head), objects, history, unmigrated };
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
