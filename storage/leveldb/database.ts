// CURRENT names the MANIFEST, whose edits say which tables and journals make up the database.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { messageOf } from "../../lib/errors/message.ts";
import { Cursor, type Scan } from "./encoding.ts";
import { readFrames, scanJournal } from "./journal.ts";
import { scanTable } from "./table.ts";

interface Manifest {
  /** Each live table is mapped to its size. */
  tables: Map<string, number>;
  /** Journals with a lower number have been moved into tables. */
  firstJournal: number;
}

export const inUse = "another process is using it; stop that server, or choose another --data-dir";

const editTags = { comparator: 1, journal: 2, compactionKey: 5, removedTable: 6, addedTable: 7 };

const fileName = (number: number, suffix: string): string => `${String(number).padStart(6, "0")}.${suffix}`;
const isTable = (name: string): boolean => /^\d+\.ldb$/.test(name);
const isJournal = (name: string): boolean => /^\d+\.log$/.test(name);
const listFiles = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);

/** Reads the files that LevelDB would use or, in a salvage, all that are there. Nothing is changed. */
export function scanDatabase(folder: string, scan: Scan): void {
  const names = listFiles(folder);
  // A database whose creation was cut short has no files beyond its first MANIFEST.
  if (!names.some((name) => isTable(name) || isJournal(name) || /^MANIFEST-(?!0+1$)/.test(name))) return;
  const manifest = scan.isSalvage ? undefined : readManifest(folder, scan.report);
  const { tables, firstJournal = 0 } = manifest ?? {};
  const files = new Set([
    ...(firstJournal > 0 ? [fileName(firstJournal, "log")] : []),
    ...names.filter((name) => isJournal(name) && Number.parseInt(name, 10) >= firstJournal),
    ...(tables?.keys() ?? names.filter(isTable)),
  ]);
  // The newest files come first, so that most records that were replaced need not be decoded.
  for (const name of [...files].sort().reverse()) {
    withFile(folder, name, scan.report, (bytes, report) => {
      const size = tables?.get(name) ?? bytes.length;
      if (size !== bytes.length) report(`has ${bytes.length} bytes in place of ${size}`);
      else (isTable(name) ? scanTable : scanJournal)(bytes, { ...scan, report });
    });
  }
}

/** Returns the tables that an unfinished compaction left behind. The database must be closed. */
export function listUnusedTables(folder: string): string[] {
  const tables = readManifest(folder, () => {})?.tables;
  return listFiles(folder).filter((name) => tables && isTable(name) && !tables.has(name));
}

/** Returns the size of each file. The result changes whenever LevelDB writes. */
export function measureFiles(folder: string): Record<string, number> {
  const measure = (name: string): number =>
    statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0;
  return Object.fromEntries(listFiles(folder).map((name) => [name, measure(name)]));
}

/** Returns undefined after reporting a problem. */
function readManifest(folder: string, reportProblem: Scan["report"]): Manifest | undefined {
  const name = withFile(folder, "CURRENT", reportProblem, (bytes, report) => {
    const [, named] = /^(MANIFEST-\d+)\n$/.exec(bytes.toString()) ?? [];
    if (!named) report("names no MANIFEST");
    return named;
  });
  if (!name) return undefined;
  return withFile(folder, name, reportProblem, (bytes, report) => {
    const { frames, isTailDamaged } = readFrames(bytes);
    const manifest: Manifest = { tables: new Map(), firstJournal: -1 };
    for (const { data } of frames) applyEdit(manifest, new Cursor(data));
    const isWhole = !isTailDamaged && frames.every(({ gapStart, start }) => gapStart === start);
    if (isWhole && manifest.firstJournal >= 0) return manifest;
    report(isWhole ? "is cut short" : "fails its checksum");
    return undefined;
  });
}

/** Each field of an edit is a tag and a string or number. The number is a level if more follows. */
function applyEdit(manifest: Manifest, edit: Cursor): void {
  while (!edit.isDone) {
    const [tag, number] = [edit.varint(), edit.varint()];
    if (tag === editTags.comparator) edit.take(number);
    else if (tag === editTags.journal) manifest.firstJournal = number;
    else if (tag === editTags.compactionKey) edit.take();
    else if (tag === editTags.removedTable) manifest.tables.delete(fileName(edit.varint(), "ldb"));
    else if (tag === editTags.addedTable) {
      manifest.tables.set(fileName(edit.varint(), "ldb"), edit.varint());
      // The table's first and last keys follow.
      edit.take();
      edit.take();
    }
  }
}

/** Gives `read` the bytes of a file. Every problem, thrown or reported, is prefixed with the file's name. */
function withFile<T>(
  folder: string,
  name: string,
  reportProblem: Scan["report"],
  read: (bytes: Buffer, report: Scan["report"]) => T,
): T | undefined {
  const report = (problem: string): void => reportProblem(`${basename(folder)}/${name} ${problem}`);
  try {
    return read(readFileSync(join(folder, name)), report);
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === "ENOENT";
    report(isMissing ? "is missing" : `cannot be read: ${messageOf(error)}`);
    return undefined;
  }
}
