import { randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Level } from "level";
import { retry } from "../../lib/async/retry.ts";
import { messageOf } from "../../lib/errors/message.ts";
import { isOutOfSpace, writeDurably } from "../durable-files.ts";
import { listUnusedTables } from "../leveldb/database.ts";
import { openLevel } from "../leveldb/open.ts";
import { InDoubtError, StorageFullError } from "../log.ts";
import type { Logger } from "../storage.ts";
import { createMark, HeadMark } from "./head-mark.ts";
import type { Inspection } from "./inspect.ts";
import { folderFormat, type Layout, locateFiles } from "./layout.ts";
import {
  encodeHead,
  encodeRecord,
  type Head,
  headKey,
  historyKey,
  historyPrefix,
  type LogRecord,
  parseChange,
  sumChecksums,
} from "./records.ts";
import { Reserve } from "./reserve.ts";

/** A Commit is one atomic batch. */
export interface Commit {
  puts: readonly LogRecord[];
  removedKeys: readonly string[];
  head: Head;
  /** The writer calls this once the batch is durable, which it may learn only when it next opens LevelDB. */
  onStored?(): void;
}

/** Each attempt frees half of the reserve, and this many empty the largest one. */
export const attemptsOnFullDisk = 12;

/** A LevelWriter appends to a log that was inspected and found whole. Calls to its methods must not overlap. */
export class LevelWriter {
  readonly reserve: Reserve;
  readonly #folder: string;
  readonly #paths: Layout;
  readonly #logger: Logger | undefined;
  /** Opening LevelDB copies up to two journals into tables, so they must be much smaller than the reserve. */
  readonly #journalLimit: number;
  #writtenBytes = 0;
  #fullCause = "the disk is full";
  #head: Head;
  #isHeadStored: boolean;
  #format: number | undefined;
  #db: Level | undefined;
  #mark: HeadMark | undefined;
  /** This commit failed, but may have reached the disk all the same. */
  #inDoubt: Commit | undefined;

  constructor(folder: string, found: Inspection, logger?: Logger) {
    this.#folder = folder;
    this.#paths = locateFiles(folder);
    this.#logger = logger;
    this.#head = found.head ?? createFirstHead(found);
    this.#isHeadStored = !!found.head;
    this.#format = found.format;
    this.reserve = new Reserve(this.#paths.reserve, logger);
    this.#journalLimit = Math.floor(this.reserve.limit / 8) || 2 ** 22;
  }

  get head(): Head {
    return this.#head;
  }

  /** Opens LevelDB unless it is open, and settles a commit that is in doubt. */
  async open(): Promise<Level> {
    const isRetriable = (error: unknown): boolean => isOutOfSpace(error) && this.#makeRoom(error);
    const policy = { attempts: attemptsOnFullDisk, isRetriable, pauseMs: () => 0 };
    this.#db ??= await retry(policy, () => this.#connect()).catch((error: unknown) => {
      throw isOutOfSpace(error) ? this.describeFullDisk() : error;
    });
    return this.#db;
  }

  async write(commit: Commit): Promise<void> {
    // A chained batch is faster than an array, whose operations Level would copy and inspect.
    const batch = (await this.open()).batch();
    for (const key of commit.removedKeys) batch.del(key);
    for (const record of commit.puts) {
      batch.put(record.key, encodeRecord(record));
      this.#writtenBytes += record.value.length;
    }
    try {
      await batch.put(headKey, encodeHead(commit.head)).write({ sync: true });
    } catch (error) {
      return this.#recover(commit, (error as Error).cause ?? error);
    }
    this.#accept(commit);
  }

  /** Sizes the reserve to delete a log of `logBytes`, whose objects with finalizers are written about twice more. */
  async fillReserve(logBytes: number): Promise<void> {
    const wasFull = this.reserve.isFull;
    await this.reserve.fill(2 * (logBytes + Math.min(this.#writtenBytes, this.#journalLimit)));
    // After a compaction has run out of room, LevelDB refuses every write until it is opened again.
    if (wasFull && !this.reserve.isFull) await this.#reopen();
  }

  /** Gives the space of deleted records back to the disk, which LevelDB would do only after more writes. */
  async reclaimSpace(): Promise<void> {
    // Level's types leave out the methods that it has only in Node.
    const db = (await this.open()) as Level & { compactRange(start: string, end: string): Promise<void> };
    await db.compactRange("a", "z");
    // Opening deletes the tables of a compaction that did not fit.
    await this.#reopen();
  }

  describeFullDisk(): StorageFullError {
    return new StorageFullError(
      `the log could not be written: ${this.#fullCause}; delete objects, or make room on the volume of ${this.#folder}`,
    );
  }

  async close(): Promise<void> {
    await this.#mark?.close();
    this.#mark = undefined;
    await this.#disconnect();
  }

  async #reopen(): Promise<void> {
    await this.#disconnect();
    await this.open();
  }

  async #disconnect(): Promise<void> {
    await this.#db?.close();
    this.#db = undefined;
  }

  /** LevelDB would append behind a torn record and lose what follows it. Reopening starts a clean journal. */
  async #recover(commit: Commit, cause: unknown): Promise<void> {
    await this.#disconnect();
    this.#inDoubt = commit;
    if (isOutOfSpace(cause)) this.#makeRoom(cause);
    await this.open().catch(() => {
      throw new InDoubtError(messageOf(cause));
    });
    if (this.#head === commit.head) return;
    if (isOutOfSpace(cause)) throw this.describeFullDisk();
    throw new Error(`the log could not be written: ${messageOf(cause)}`, { cause });
  }

  async #connect(): Promise<Level> {
    const { log } = this.#paths;
    const options = { createIfMissing: this.#head.revision === 0, writeBufferSize: this.#journalLimit };
    const db = await openLevel(log, `the log in ${log}`, options);
    try {
      const stored = await db.get(headKey);
      if (this.#inDoubt && stored === encodeHead(this.#inDoubt.head)) this.#accept(this.#inDoubt);
      this.#inDoubt = undefined;
      // The log was inspected without LevelDB's lock, and is unlocked again between a failure and this call.
      const isUnchanged = this.#isHeadStored
        ? stored === encodeHead(this.#head)
        : stored === undefined && (await readNewestChange(db)) === historyKey(this.#head.revision);
      if (!isUnchanged) throw new Error(`the log in ${log} has changed since it was read: start again`);
      this.#mark ??= await this.#openMark();
      return db;
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  /** Format 2 needs a mark, and must be recorded before LevelDB holds anything that format 1 does not know. */
  async #openMark(): Promise<HeadMark> {
    if (!this.#isHeadStored) await createMark(this.#paths.head, { ...this.#head, revision: 0 });
    if (this.#format !== folderFormat) await writeDurably(this.#paths.format, `${folderFormat}\n`);
    this.#format = folderFormat;
    return HeadMark.open(this.#paths.head, (error) =>
      this.#logger?.warn({ cause: messageOf(error) }, "cannot mark the head of the log"),
    );
  }

  #accept(commit: Commit): void {
    this.#head = commit.head;
    this.#isHeadStored = true;
    this.#mark?.advance(commit.head);
    commit.onStored?.();
  }

  /** Returns false if nothing was left to free. A compaction that ran out of room leaves its tables behind. */
  #makeRoom(cause: unknown): boolean {
    this.#fullCause = messageOf(cause).replace(/.*: /, "");
    const unused = listUnusedTables(this.#paths.log);
    for (const name of unused) rmSync(join(this.#paths.log, name));
    this.reserve.setFull(true);
    return unused.length > 0 || this.reserve.release();
  }
}

function createFirstHead({ objects, history }: Inspection): Head {
  const newest = history.at(-1);
  const { revision = 0, time = 0 } = newest ? parseChange(newest) : {};
  const sums = { objectSum: sumChecksums(objects), historySum: sumChecksums(history) };
  return { id: randomUUID(), revision, time, objects: objects.length, ...sums };
}

async function readNewestChange(db: Level): Promise<string> {
  const range = { gt: historyPrefix, lte: historyKey(Number.MAX_SAFE_INTEGER), reverse: true, limit: 1 };
  return (await db.keys(range).all())[0] ?? historyKey(0);
}
