// A backup is a gzipped tar of, in this order:
//   backup.json     the Summary
//   log/<n>.jsonl   the entries of the log, one [key, value] on each line
//   content/<hex>   content, named by its SHA-256
//   SHA256SUMS      the hash of each of the above, as sha256sum writes it
import { parseRecord } from "../../lib/json/parse.ts";
import { maxRevision } from "../revision-clock.ts";

/** Backups are still in format 1, since format 2 changed only the data folder. */
export const backupFormat = 1;
export const defaultMaxUnpackedBytes = 4 * 2 ** 30;
export const summaryName = "backup.json";
export const sumsName = "SHA256SUMS";

export interface Summary {
  /** This is the storage format of the entries and the content. */
  chandlerBackup: number;
  /** This build wrote the backup. */
  version: string;
  time: string;
  revision: number;
  entries: number;
  contents: number;
  /** Entries refer to these digests, but the server had lost their content. */
  lost: string[];
}

export const sumLine = (name: string, hex: string): string => `${hex}  ${name}\n`;

/** The message of this error follows the file's name, and says what is wrong with the whole file. */
export class InvalidBackupError extends Error {}

export const notABackup = (): Error => new InvalidBackupError("is not a Chandler backup");

export function parseSummary(text: string): Summary {
  const summary = parseRecord<Summary>(text) ?? {};
  const { chandlerBackup: format = 0, revision = -1, time, lost } = summary;
  if (format > backupFormat)
    throw new InvalidBackupError(
      `holds storage format ${format}, and this version reads format ${backupFormat}: run a newer Chandler`,
    );
  if (format !== backupFormat) throw notABackup();
  // The restored log continues from this revision, so a wild one could never be undone.
  if (!Number.isInteger(revision) || revision < 0 || revision > maxRevision)
    throw new Error(`${summaryName} has no usable revision`);
  if (typeof time !== "string" || !Array.isArray(lost)) throw new Error(`${summaryName} is incomplete`);
  return summary as Summary;
}
