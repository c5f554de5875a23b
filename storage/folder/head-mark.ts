// The file `head` repeats the log's head outside LevelDB, which cannot notice that its newest writes are gone.
import { writeSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { writeDurably } from "../durable-files.ts";
import { decodeRecord, encodeHead, type Head, headKey } from "./records.ts";

/** The mark is overwritten in place, within one sector, so it is never torn and needs no free space. */
const markBytes = 256;
const syncDelayMs = 500;

const formatMark = (head: Head): string => `${encodeHead(head).padEnd(markBytes - 1)}\n`;

/** Returns undefined if the mark is damaged. */
export function parseMark(bytes: Buffer): Head | undefined {
  const record = decodeRecord(headKey, Buffer.from(bytes.toString().trimEnd()));
  return record && (JSON.parse(record.value) as Head);
}

export function createMark(path: string, head: Head): Promise<void> {
  return writeDurably(path, formatMark(head));
}

/** The mark is exact after the process is killed, and under a second behind after a power cut. */
export class HeadMark {
  readonly #file: FileHandle;
  readonly #onError: (error: unknown) => void;
  #syncTimer: NodeJS.Timeout | undefined;

  /** A failure goes to `onError` and fails no write, because a mark that lags is still true. */
  static async open(path: string, onError: (error: unknown) => void): Promise<HeadMark> {
    return new HeadMark(await open(path, "r+"), onError);
  }

  private constructor(file: FileHandle, onError: (error: unknown) => void) {
    this.#file = file;
    this.#onError = onError;
  }

  /** `head` must be durable in LevelDB already, so that the mark is never ahead of the log. */
  advance(head: Head): void {
    try {
      // This only copies to the page cache, which costs less than handing the write to another thread.
      writeSync(this.#file.fd, formatMark(head), 0);
      this.#syncTimer ??= setTimeout(() => void this.#sync(), syncDelayMs).unref();
    } catch (error) {
      this.#onError(error);
    }
  }

  async close(): Promise<void> {
    clearTimeout(this.#syncTimer);
    await this.#sync();
    await this.#file.close();
  }

  #sync(): Promise<void> {
    this.#syncTimer = undefined;
    return this.#file.datasync().catch(this.#onError);
  }
}
