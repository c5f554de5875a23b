// This file decides which files below a folder make up a catalog.
import { createHash } from "node:crypto";
import { type Dirent, readdirSync, readFileSync, realpathSync, type Stats, statSync } from "node:fs";
import { join, sep } from "node:path";
import { decodeText } from "../../../lib/text/decode.ts";
import {
  type IgnoreRule,
  ignoreFileName,
  isIgnored,
  parseIgnoreRules,
} from "../../formats/fbc/ignore-rules.ts";
import { formatSize, limits } from "../../formats/fbc/limits.ts";

export interface CatalogFile {
  /** The path is relative to the catalog's folder, and uses slashes. */
  path: string;
  /** The real path is absolute, and free of symbolic links. */
  realPath: string;
  size: number;
  /** While the stamp is the same, so are the bytes. A file that has only just changed has none. */
  stamp?: string;
}

/** Some file systems keep times this coarsely, so a second change within this time may leave them as they are. */
const timeResolutionMs = 2000;

/** Returns the files that a load reads, in the order in which it reads them. */
export function listCatalogFiles(folder: string): CatalogFile[] {
  return new FolderWalk(folder).files;
}

/** The fingerprint changes when a catalog file or an .indexignore does. No catalog file is opened. */
export function fingerprintFolder(folder: string): string {
  return createHash("sha256")
    .update(JSON.stringify(new FolderWalk(folder).stamps))
    .digest("hex");
}

class FolderWalk {
  readonly files: CatalogFile[] = [];
  readonly stamps: (string | number)[][] = [];
  private readonly root: string;
  /** This set holds the real paths of files and of linked folders, so that none is read twice. */
  private readonly seen = new Set<string>();
  private entries = 0;
  private bytes = 0;

  constructor(folder: string) {
    this.root = realpathSync(folder);
    if (!statSync(this.root).isDirectory()) throw new Error("the catalog's path is not a folder");
    this.walk("", this.root, [], 0);
  }

  private walk(base: string, folder: string, inherited: IgnoreRule[], depth: number): void {
    if (depth > limits.folderDepth) throw new Error(`${base}: more than ${limits.folderDepth} folders deep`);
    const entries = readdirSync(folder, { withFileTypes: true });
    this.entries += entries.length;
    if (this.entries > limits.folderEntries) {
      throw new Error(`the catalog has more than ${limits.folderEntries} files and folders`);
    }
    const rules = entries.some(({ name }) => name === ignoreFileName)
      ? this.withIgnoreFile(inherited, base, folder)
      : inherited;
    for (const entry of entries.filter(mayHoldContent).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = base + entry.name;
      const location = join(folder, entry.name);
      if (entry.isDirectory()) {
        this.walk(`${path}/`, location, rules, depth + 1);
      } else if (entry.isSymbolicLink()) {
        const isFolder = leadsToFolder(location);
        if (
          isIgnored(rules, isFolder ? `${path}/` : path) &&
          !(isFolder && this.mayReinclude(rules, location))
        )
          continue;
        const target = this.follow(path, location);
        if (!isFolder) this.addFile(path, target);
        else if (!contains(target, folder) && this.isNew(target))
          this.walk(`${path}/`, target, rules, depth + 1);
      } else if (!isIgnored(rules, path)) {
        this.addFile(path, location);
      }
    }
  }

  /** Says whether a `!` pattern could bring back a file below an excluded link to a folder. */
  private mayReinclude(rules: IgnoreRule[], link: string): boolean {
    return rules.some((rule) => !rule.excludes) && contains(this.root, realpathSync(link));
  }

  private withIgnoreFile(inherited: IgnoreRule[], base: string, folder: string): IgnoreRule[] {
    const path = base + ignoreFileName;
    const realPath = this.follow(path, join(folder, ignoreFileName));
    const stats = statSync(realPath);
    if (!stats.isFile()) return inherited;
    this.record(path, stats, limits.ignoreFileBytes);
    const rules = [...inherited, ...parseIgnoreRules(decodeText(readFileSync(realPath)), base)];
    if (rules.length > limits.ignorePatterns)
      throw new Error(`${path}: more than ${limits.ignorePatterns} patterns`);
    return rules;
  }

  private follow(path: string, link: string): string {
    const advice = `remove it or list it in ${ignoreFileName}`;
    let target: string | undefined;
    try {
      target = realpathSync(link);
    } catch {
      // Both cases share one message, so that it reveals nothing about files outside the catalog.
    }
    if (target !== undefined && contains(this.root, target)) return target;
    throw new Error(`${path}: the link leads to nothing inside the catalog; ${advice}`);
  }

  private addFile(path: string, realPath: string): void {
    const stats = statSync(realPath);
    // Opening a pipe or a device could block for ever.
    if (!stats.isFile() || !this.isNew(realPath)) return;
    this.record(path, stats, limits.fileBytes);
    const { size, dev, ino, mtimeMs, ctimeMs } = stats;
    const isSettled = Date.now() - ctimeMs > timeResolutionMs;
    const stamp = isSettled ? [realPath, dev, ino, size, mtimeMs, ctimeMs].join() : undefined;
    this.files.push({ path, realPath, size, stamp });
  }

  private record(path: string, stats: Stats, maxBytes: number): void {
    if (stats.size > maxBytes) throw new Error(`${path}: the file is larger than ${formatSize(maxBytes)}`);
    this.bytes += stats.size;
    if (this.bytes > limits.catalogBytes)
      throw new Error(`the catalog is larger than ${formatSize(limits.catalogBytes)}`);
    // The inode and its change time reveal a replacement that kept the size and the modification time.
    this.stamps.push([path, stats.size, stats.mtimeMs, stats.ctimeMs, stats.ino]);
  }

  private isNew(realPath: string): boolean {
    if (this.seen.has(realPath)) return false;
    this.seen.add(realPath);
    return true;
  }
}

/** A Kubernetes volume keeps the real files under names that start with two dots, and links to them. */
function mayHoldContent({ name }: Dirent): boolean {
  return name !== ignoreFileName && name !== ".git" && !name.startsWith("..");
}

function leadsToFolder(link: string): boolean {
  try {
    return statSync(link).isDirectory();
  } catch {
    return false;
  }
}

function contains(folder: string, path: string): boolean {
  return (path + sep).startsWith(join(folder, sep));
}
