import { createHash } from "node:crypto";
import { type FileHandle, open } from "node:fs/promises";
import { crc32 } from "node:zlib";
import { type Block, type BlockReader, DamagedBlockError } from "./blocks.ts";

const chunkBytes = 512 * 1024;

/**
 * A BlockJoiner makes a file from blocks of others. It hashes one chunk while the kernel writes the one before,
 * and it syncs as it goes, so that little is left to wait for when the file is made durable.
 */
export class BlockJoiner {
  readonly #file: FileHandle;
  readonly #hash = createHash("sha256");
  #chunk = Buffer.allocUnsafe(chunkBytes);
  #spare = Buffer.allocUnsafe(chunkBytes);
  #filled = 0;
  #size = 0;
  #writing: Promise<void> = Promise.resolve();
  #syncing: Promise<void> = Promise.resolve();
  #isSyncing = false;

  static async create(path: string): Promise<BlockJoiner> {
    return new BlockJoiner(await open(path, "w"));
  }

  private constructor(file: FileHandle) {
    this.#file = file;
  }

  /** Appends a block, and returns its place in the new file. */
  async append(source: BlockReader, [offset, length, checksum]: Block): Promise<Block> {
    let actual = 0;
    for (let done = 0; done < length; ) {
      const target = this.#chunk.subarray(this.#filled, this.#filled + length - done);
      actual = crc32(source.fill(target, offset + done), actual);
      done += target.length;
      this.#filled += target.length;
      if (this.#filled === chunkBytes) await this.#flush();
    }
    if (actual !== checksum) throw new DamagedBlockError();
    this.#size += length;
    return [this.#size - length, length, checksum];
  }

  /** Writes what is left, and returns the digest of the whole file. */
  async end(): Promise<string> {
    await this.#flush();
    await this.#writing;
    this.#startSync();
    return `sha256:${this.#hash.digest("hex")}`;
  }

  /** Throws if a sync has failed, because the kernel reports that only once. */
  async close(): Promise<void> {
    await this.#syncing.finally(() => this.#file.close());
  }

  async #flush(): Promise<void> {
    const bytes = this.#chunk.subarray(0, this.#filled);
    this.#hash.update(bytes);
    await this.#writing;
    this.#writing = awaitLater(this.#file.writeFile(bytes));
    [this.#chunk, this.#spare, this.#filled] = [this.#spare, this.#chunk, 0];
    if (!this.#isSyncing && this.#size > 0) this.#startSync();
  }

  #startSync(): void {
    this.#isSyncing = true;
    const sync = async (): Promise<void> => {
      await this.#file.datasync();
      this.#isSyncing = false;
    };
    this.#syncing = awaitLater(this.#syncing.then(sync));
  }
}

/** Keeps a failure from counting as unhandled until the promise is awaited. */
function awaitLater(promise: Promise<void>): Promise<void> {
  promise.catch(() => {});
  return promise;
}
