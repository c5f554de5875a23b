import { randomBytes } from "node:crypto";
import { existsSync, statfsSync, statSync, truncateSync } from "node:fs";
import { appendFile } from "node:fs/promises";
import { dirname } from "node:path";
import { isOutOfSpace } from "../durable-files.ts";
import type { Logger } from "../storage.ts";

const mebibyte = 2 ** 20;
const minBytes = 2 * mebibyte;
const maxBytes = 32 * mebibyte;
/** A start needs this much for the kubeconfig and certificates. */
const startBytes = mebibyte / 4;

/**
 * The reserve is a file that holds disk space for deletions, since deleting from a log means writing to it.
 * The disk counts as full from the first write that finds no room until the reserve is whole again.
 */
export class Reserve {
  readonly #path: string;
  readonly #logger: Logger | undefined;
  #limit: number;
  #size: number;
  #isFull = false;

  constructor(path: string, logger?: Logger) {
    this.#path = path;
    this.#logger = logger;
    const { blocks, bsize } = statfsSync(dirname(path));
    this.#limit = Math.min(maxBytes, Math.floor((blocks * bsize) / 4));
    this.#size = this.#measure();
  }

  get isFull(): boolean {
    return this.#isFull;
  }

  /** The reserve grows to this size at most. It is 0 on a file system that does not tell its own size. */
  get limit(): number {
    return this.#limit;
  }

  /** Makes sure that the rest of a start finds room for its files. */
  makeRoomToStart(): void {
    if (this.#limit > 0 && this.#freeBytes() < startBytes) this.release();
  }

  /** Grows the reserve by `bytes` beyond its least size, and finds out whether the disk is full. */
  async fill(bytes: number): Promise<void> {
    const target = Math.min(minBytes + Math.floor(bytes / mebibyte) * mebibyte, this.#limit);
    if (!this.#isFull && this.#size >= target) return;
    this.#size = this.#measure();
    // A full disk must gain room to spare, or the next write would fill it again.
    const needed = Math.max(target - this.#size, 0) + (this.#isFull ? target / 2 : 0);
    this.setFull(this.#freeBytes() < needed || !(await this.#grow(target)));
  }

  /** Frees half of the reserve, and keeps the rest in case another program takes that. Returns false if empty. */
  release(): boolean {
    this.setFull(true);
    const size = this.#measure();
    this.#size = size > startBytes ? Math.floor(size / 2) : 0;
    if (size > 0) truncateSync(this.#path, this.#size);
    return size > 0;
  }

  setFull(isFull: boolean): void {
    if (isFull === this.#isFull) return;
    this.#isFull = isFull;
    const facts = { folder: dirname(this.#path) };
    if (isFull) this.#logger?.warn(facts, "the disk is full; serving only reads and deletions");
    else this.#logger?.info(facts, "the disk has room again");
  }

  async #grow(target: number): Promise<boolean> {
    // A file system that compresses would store zeros in no space.
    const noise = randomBytes(mebibyte);
    try {
      for (let size = this.#size; size < target; size += noise.length)
        await appendFile(this.#path, noise.subarray(0, target - size), { mode: 0o600 });
      this.#size = this.#measure();
      return true;
    } catch (error) {
      if (!isOutOfSpace(error)) throw error;
      // A limit on the size of files caps the reserve, and says nothing about the disk.
      const isCapped = (error as NodeJS.ErrnoException).code === "EFBIG";
      if (isCapped) this.#limit = this.#size = this.#measure();
      else if (this.#measure() > this.#size) truncateSync(this.#path, this.#size);
      return isCapped;
    }
  }

  #measure(): number {
    return existsSync(this.#path) ? statSync(this.#path).size : 0;
  }

  #freeBytes(): number {
    const { bfree, bavail, bsize } = statfsSync(dirname(this.#path));
    return (process.getuid?.() === 0 ? bfree : bavail) * bsize;
  }
}
