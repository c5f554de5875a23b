import { existsSync } from "node:fs";
import { realpath } from "node:fs/promises";
import { dirname, join, sep } from "node:path";
import { createBackups } from "../registry/backup/backups.ts";
import { referencedContent } from "../registry/generic/content-references.ts";
import type { StoredKind } from "../registry/generic/kind.ts";
import { isObjectKey } from "../registry/generic/version-record.ts";
import { buildOfflineGroups } from "../server/offline-groups.ts";
import { buildId } from "../server/package-info.ts";
import { isObjectAt } from "../storage/backup/read.ts";
import { ContentStore } from "../storage/content-store.ts";
import { ignoreMissing } from "../storage/durable-files.ts";
import { inspectFolder } from "../storage/folder/inspect.ts";
import { locateFiles } from "../storage/folder/layout.ts";
import { type Losses, salvageLog } from "../storage/folder/salvage.ts";
import type { LogReader } from "../storage/log.ts";
import { requireRegularFile, writeBackupFile } from "./backup/file.ts";
import { report } from "./backup/report.ts";
import { pluralize } from "../lib/text/plural.ts";
import { print } from "./output.ts";
import { withProgress } from "./terminal/progress.ts";
import { safeLine } from "./terminal/text.ts";

export interface CheckFlags {
  dataDir: string;
  salvage?: string;
}

export async function check({ dataDir, salvage: file }: CheckFlags): Promise<void> {
  const paths = locateFiles(dataDir);
  if (![paths.format, paths.head, paths.log].some((path) => existsSync(path)))
    throw new Error(
      `${dataDir} holds no log: set --data-dir to a server's data folder; a server that uses etcd keeps no log there`,
    );
  if (file !== undefined) await requireOutside(dataDir, file);

  const inspection = await withProgress("Checking the log", () => inspectFolder(dataDir));
  const { log, losses } = await salvageLog(
    dataDir,
    inspection,
    ({ key, value }) => !isObjectKey(key) || isObjectAt(key, value),
  );
  const content = new ContentStore(paths.content);
  const kinds = await loadStoredKinds(content);
  const { files, problems } = await withProgress("Checking content", () => checkContent(content, log, kinds));

  const objects = [...log.range("")].filter(({ key }) => isObjectKey(key)).length;
  const isLogDamaged = inspection.problems.length > 0 || !!losses;
  printSection(
    `The log is ${isLogDamaged ? "damaged" : "whole"}, with ${pluralize(objects, "intact object")}.`,
    inspection.problems,
  );
  if (!inspection.head && !inspection.mark?.revision && log.revision > 0)
    printSection(
      "The folder is in storage format 1, which does not record its last write, so this check cannot tell whether the newest writes were lost.",
    );
  if (losses) printSection("What may be missing:", describeLosses(losses, log.usage.objects));
  else if (isLogDamaged) printSection("No object is missing or out of date.");
  printSection(
    `The content is ${problems.length > 0 ? "damaged" : "whole"}, with ${pluralize(files, "intact file")}.`,
    problems,
  );
  if (problems.length > 0) printSection("A server loads damaged content from its source again.");

  if (file !== undefined)
    await createBackups({ log, content }, kinds, buildId()).write(async (bytes) =>
      report("Salvaged", await writeBackupFile(file, bytes, "the salvage"), file),
    );
  if (isLogDamaged)
    printSection(
      file === undefined
        ? "Restore a backup into a new data folder, or save what is intact with --salvage FILE."
        : "Restore the salvaged file into a new data folder with chandler restore, and apply what may be missing again.",
    );
  if (isLogDamaged || problems.length > 0) process.exitCode = 1;
}

async function requireOutside(dataDir: string, file: string): Promise<void> {
  await requireRegularFile(file);
  const target =
    (await realpath(file).catch(ignoreMissing)) ?? (await realpath(dirname(file)).catch(ignoreMissing));
  if (`${target}${sep}`.startsWith(join(await realpath(dataDir), sep)))
    throw new Error(`${file} lies in the data folder, which must stay as it is: give --salvage another file`);
}

async function loadStoredKinds(content: ContentStore): Promise<StoredKind[]> {
  const groups = await buildOfflineGroups(content);
  return groups.flatMap(({ kinds }) => kinds.filter((kind) => kind.resourceType === "stored"));
}

async function checkContent(
  content: ContentStore,
  log: LogReader,
  kinds: readonly StoredKind[],
): Promise<{ files: number; problems: string[] }> {
  const present = await content.list();
  const digests = new Set([...present, ...referencedContent(log, kinds, "range")]);
  const problems: string[] = [];
  for (const digest of digests)
    if (!(await content.isWhole(digest)))
      problems.push(
        `content/${digest.replace(":", "/")} ${present.includes(digest) ? "has another hash" : "is missing"}`,
      );
  return { files: digests.size - problems.length, problems };
}

function describeLosses(
  { missingKeys, outdatedKeys, expectedObjects, intactUntil }: Losses,
  found: number,
): string[] {
  const unnamed = (expectedObjects ?? 0) - found - missingKeys.length;
  return [
    ...missingKeys.map((key) => `${key} has no intact version`),
    ...outdatedKeys.map((key) => `${key} was changed or deleted after its newest intact version`),
    ...(unnamed > 0 ? [`${pluralize(unnamed, "object")} that nothing intact names`] : []),
    ...(intactUntil ? [`the writes after ${new Date(intactUntil).toISOString()}`] : []),
    "any other change or deletion whose record was among the damage",
  ];
}

function printSection(sentence: string, items: readonly string[] = []): void {
  print(`${[sentence, ...items].map((line) => safeLine(line)).join("\n  ")}\n`);
}
