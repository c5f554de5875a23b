// LevelDB holds the log in these records:
//   o/<key>       #<checksum><revision>\n<value>
//   h/<revision>  #<checksum>[time, key, previous revision, is a removal]\n<previous value>
//   head          #<checksum>\n<the Head as JSON>
// History keeps only what a change replaced; what the change wrote is in the key's next change, or in o/<key>.
// The checksum is the CRC-32 of the record's key and of all that follows the checksum, in eight hex digits.
// Format 1 had no checksums, no head and no flag for removals.
import { crc32 } from "node:zlib";
import { parseRecord } from "../../lib/json/parse.ts";
import type { Change, Entry } from "../log.ts";

export interface LogRecord {
  key: string;
  header: string;
  value: string;
  checksum: number;
}

/**
 * Each batch replaces the head, and adds to its sums the checksums of the records that it writes, less those
 * that it replaces. The heads thus form a chain, which no longer adds up if any record of any batch is lost.
 */
export interface Head {
  /** The id tells this log from those of other folders. */
  id: string;
  revision: number;
  time: number;
  objects: number;
  objectSum: number;
  historySum: number;
}

/** A StoredChange is a change without the value that it wrote. */
export interface StoredChange extends Omit<Change, "current"> {
  /** Format 1 does not say whether a change was a removal. */
  isRemoval?: boolean;
}

export const headKey = "head";
export const objectPrefix = "o/";
export const historyPrefix = "h/";
const checksumLength = 9;

export const historyKey = (revision: number): string => historyPrefix + String(revision).padStart(16, "0");

function createRecord(key: string, header: string, value: string): LogRecord {
  return { key, header, value, checksum: crc32(value, crc32(`${key}${header}\n`)) };
}

export const objectRecord = ({ key, revision, value }: Entry): LogRecord =>
  createRecord(objectPrefix + key, String(revision), value);

export function historyRecord({ revision, time, key, previous, current }: Change): LogRecord {
  const header = JSON.stringify([time, key, previous?.revision ?? 0, !!previous && !current]);
  return createRecord(historyKey(revision), header, previous?.value ?? "");
}

export const encodeHead = (head: Head): string =>
  encodeRecord(createRecord(headKey, "", JSON.stringify(head)));

export const encodeRecord = ({ header, value, checksum }: LogRecord): string =>
  `#${checksum.toString(16).padStart(8, "0")}${header}\n${value}`;

export const hasChecksum = (bytes: Buffer): boolean => bytes[0] === 0x23;

/** Returns undefined if the record is damaged. A record of format 1 can only be checked for its shape. */
export function decodeRecord(key: string, bytes: Buffer): LogRecord | undefined {
  const newline = bytes.indexOf(0x0a);
  if (newline < 0) return undefined;
  const value = bytes.toString("utf8", newline + 1);
  if (hasChecksum(bytes)) {
    const checksum = crc32(bytes.subarray(checksumLength), crc32(key));
    const header = bytes.toString("utf8", checksumLength, newline);
    const isWhole = checksum === Number(`0x${bytes.toString("latin1", 1, checksumLength)}`);
    return isWhole ? { key, header, value, checksum } : undefined;
  }
  const header = bytes.toString("utf8", 0, newline);
  const isWellFormed = key.startsWith(objectPrefix)
    ? /^\d+$/.test(header)
    : /^h\/\d{16}$/.test(key) && typeof parseRecord<unknown[]>(header)?.[1] === "string";
  return isWellFormed ? createRecord(key, header, value) : undefined;
}

export const parseEntry = ({ key, header, value }: LogRecord): Entry => ({
  key: key.slice(objectPrefix.length),
  value,
  revision: Number(header),
});

export function parseChange({ key: recordKey, header, value }: LogRecord): StoredChange {
  const [time, key, revision, isRemoval] = JSON.parse(header) as [number, string, number, boolean?];
  const previous = revision > 0 ? { key, value, revision } : undefined;
  return { revision: Number(recordKey.slice(historyPrefix.length)), time, key, previous, isRemoval };
}

/** Completes each change with the value that it wrote. The changes must be in order, and none may be missing. */
export function linkHistory(changes: readonly StoredChange[], entries: ReadonlyMap<string, Entry>): Change[] {
  const replaced = new Map<string, Entry | undefined>();
  const newestFirst = changes.toReversed().map(({ revision, time, key, previous }): Change => {
    const current = replaced.has(key) ? replaced.get(key) : entries.get(key);
    replaced.set(key, previous);
    return { revision, time, key, previous, current };
  });
  return newestFirst.reverse();
}

/** Adds the checksums of `added` to `sum` and subtracts those of `removed`, modulo 2³². */
export function sumChecksums(
  added: Iterable<{ checksum: number }>,
  removed: Iterable<{ checksum: number }> = [],
  sum = 0,
): number {
  for (const { checksum } of added) sum = (sum + checksum) >>> 0;
  for (const { checksum } of removed) sum = (sum - checksum) >>> 0;
  return sum;
}
