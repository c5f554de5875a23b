import { createHash, randomUUID } from "node:crypto";
import { renameSync, statSync } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { ignoreMissing, moveDurably } from "./durable-files.ts";
import { type Log, StorageFullError } from "./log.ts";

export class ContentLostError extends Error {
  constructor(digest: string) {
    super(`the stored content ${digest} is missing or corrupt`);
  }
}

/** A Stage is a scratch folder in which content is prepared. */
export interface Stage {
  readonly folder: string;
  /** Moves a finished file into the store, where it stays at least until the stage ends. */
  commit(file: string, digest: string): Promise<void>;
}

/**
 * The content store holds immutable files, named by their digest. A file may have an index beside it,
 * which is derived from that file alone and can be built again at any time.
 */
export class ContentStore {
  readonly #blobs: string;
  readonly #staging: string;
  readonly #disk: Pick<Log, "isFull">;
  readonly #inUse = new Set<{ digest: string }>();
  /** A file is hashed again only when its signature (inode, size and change time) differs. */
  readonly #checks = new Map<string, { signature: string; isWhole: Promise<boolean> }>();
  readonly #lossListeners = new Set<(digest: string) => void>();

  static open(folder: string): Promise<ContentStore> {
    return new ContentStore(folder).clearStaging();
  }

  /** Constructing a store changes no file. The store takes no new content while `disk` is full. */
  constructor(folder: string, disk: Pick<Log, "isFull"> = { isFull: false }) {
    this.#disk = disk;
    this.#blobs = join(folder, "sha256");
    this.#staging = join(folder, "staging");
  }

  /** Removes what an earlier run left half prepared. */
  async clearStaging(): Promise<this> {
    await rm(this.#staging, { recursive: true, force: true });
    return this;
  }

  /** Runs `work` in a scratch folder. `work` must publish what it commits, or a later sweep removes it. */
  async stage<T>(work: (stage: Stage) => Promise<T>): Promise<T> {
    // What room is left is kept for deletions.
    if (this.#disk.isFull) throw new StorageFullError("the disk is full: make room on Chandler's volume");
    const folder = join(this.#staging, randomUUID());
    const uses: { digest: string }[] = [];
    const commit = async (file: string, digest: string): Promise<void> => {
      const use = { digest };
      uses.push(use);
      this.#inUse.add(use);
      await mkdir(this.#blobs, { recursive: true });
      await moveDurably(file, this.pathOf(digest));
    };
    await mkdir(folder, { recursive: true });
    try {
      return await work({ folder, commit });
    } finally {
      for (const use of uses) this.#inUse.delete(use);
      await rm(folder, { recursive: true, force: true });
    }
  }

  /** Returns a path for files that outlast one stage. The caller removes them, or else the next start does. */
  stagingPath(name: string): string {
    return join(this.#staging, name);
  }

  /** Gives `read` the path of the verified file, and keeps the file until `read` is done. */
  use<T>(digest: string, read: (path: string) => Promise<T>): Promise<T> {
    return this.keeping([digest], async () => {
      if (await this.isWhole(digest)) return read(this.pathOf(digest));
      for (const listener of this.#lossListeners) listener(digest);
      throw new ContentLostError(digest);
    });
  }

  /** Protects the digests from sweeps until `work` is done. */
  async keeping<T>(digests: Iterable<string>, work: () => Promise<T>): Promise<T> {
    const uses = Array.from(digests, (digest) => ({ digest }));
    for (const use of uses) this.#inUse.add(use);
    try {
      return await work();
    } finally {
      for (const use of uses) this.#inUse.delete(use);
    }
  }

  async isWhole(digest: string): Promise<boolean> {
    // Every read of content passes here, and handing the call to another thread would cost more than the call.
    const file = isDigest(digest) && statSync(this.pathOf(digest), { throwIfNoEntry: false });
    if (!file) return false;
    const signature = `${file.ino} ${file.size} ${file.ctimeMs}`;
    let check = this.#checks.get(digest);
    if (check?.signature !== signature) {
      check = { signature, isWhole: hashFile(this.pathOf(digest)).then((actual) => actual === digest) };
      this.#checks.set(digest, check);
    }
    return check.isWhole.catch((error: NodeJS.ErrnoException) => {
      this.#checks.delete(digest);
      return ignoreMissing(error) ?? false;
    });
  }

  /** Returns the size of this replica's file, or 0 if it has none. */
  async sizeOf(digest: string): Promise<number> {
    return (isDigest(digest) && (await stat(this.pathOf(digest)).catch(ignoreMissing))?.size) || 0;
  }

  /** Calls the listener when a read finds content missing or corrupt. Returns a function that unsubscribes. */
  onLoss(listener: (digest: string) => void): () => void {
    this.#lossListeners.add(listener);
    return () => this.#lossListeners.delete(listener);
  }

  /** An index is not synced, so its reader must check it. */
  indexPathOf(digest: string): string {
    return `${this.pathOf(digest)}.index`;
  }

  /** Moves a finished file from a stage to its place beside the content. */
  commitIndex(file: string, digest: string): Promise<void> {
    return rename(file, this.indexPathOf(digest));
  }

  /** Returns the digests of the files that are present, whole or not. */
  async list(): Promise<string[]> {
    return (await this.#listFiles()).map((name) => `sha256:${name}`).filter(isDigest);
  }

  /** Removes whatever is neither in use nor among the digests that `needed` returns. */
  async sweep(needed: () => Iterable<string>): Promise<void> {
    const names = await this.#listFiles();
    const kept = new Set([...needed(), ...[...this.#inUse].map((use) => use.digest)]);
    const unneeded = names.filter((name) => !kept.has(parseFileName(name)));
    // Renaming is quick enough to await nothing, so no use or publication can slip between check and removal.
    // A full disk has no room for a scratch folder, so the files stay beside the others until they are removed.
    const swept = unneeded.map((name) => {
      const path = join(this.#blobs, `swept-${randomUUID()}`);
      renameSync(join(this.#blobs, name), path);
      this.#checks.delete(parseFileName(name));
      return path;
    });
    for (const path of swept) await rm(path, { recursive: true, force: true });
  }

  async #listFiles(): Promise<string[]> {
    return (await readdir(this.#blobs).catch(ignoreMissing)) ?? [];
  }

  /** Returns the content's path. Unlike `use`, this neither verifies the file nor protects it from sweeps. */
  pathOf(digest: string): string {
    if (!isDigest(digest)) throw new ContentLostError(digest);
    return join(this.#blobs, digest.slice("sha256:".length));
  }
}

/** Content and its index share the start of their names. */
function parseFileName(name: string): string {
  return `sha256:${name.split(".")[0]}`;
}

export function isDigest(text: string): boolean {
  return /^sha256:[0-9a-f]{64}$/.test(text);
}

async function hashFile(path: string): Promise<string> {
  const hash = createHash("sha256");
  const chunk = Buffer.alloc(2 ** 19);
  const file = await open(path);
  try {
    for (;;) {
      const { bytesRead } = await file.read(chunk);
      if (bytesRead === 0) return `sha256:${hash.digest("hex")}`;
      hash.update(chunk.subarray(0, bytesRead));
    }
  } finally {
    await file.close();
  }
}
