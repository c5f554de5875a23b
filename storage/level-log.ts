import { mkdir } from "node:fs/promises";
import { setImmediate as nextTurn } from "node:timers/promises";
import { retry } from "../lib/async/retry.ts";
import { bisect } from "./bisect.ts";
import { type Inspection, inspectFolder } from "./folder/inspect.ts";
import { attemptsOnFullDisk, LevelWriter } from "./folder/level-writer.ts";
import {
  historyKey,
  historyRecord,
  type LogRecord,
  linkHistory,
  objectPrefix,
  objectRecord,
  parseChange,
  parseEntry,
  sumChecksums,
} from "./folder/records.ts";
import {
  type Change,
  defaultRetention,
  type Entry,
  InDoubtError,
  type Log,
  type PutOptions,
  type Retention,
  StaleWriteError,
  StorageFullError,
} from "./log.ts";
import { Mirror } from "./mirror.ts";
import { packEntry, packingStartsAtBytes } from "./packed-entry.ts";
import { RevisionClock } from "./revision-clock.ts";
import type { Logger } from "./storage.ts";
import { dropStaleWrites, type Write } from "./writes.ts";

export interface LevelLogOptions {
  /** New revisions are past this one, whatever the clock says. */
  issued?: number;
  logger?: Logger;
  /** A caller may have begun to inspect the folder already. */
  inspection?: Promise<Inspection>;
}

interface LevelWrite extends Write, PutOptions {}

/** Each write has its change or its refusal. Stale writes are left out. */
type Outcomes = Map<Write, Change | StorageFullError>;

const migrationBatchBytes = 2 ** 22;

/** LevelLog is the log of a single replica. Writes that arrive during one sync share the next. */
export class LevelLog extends Mirror implements Log {
  readonly isInTouch = true;
  readonly #writer: LevelWriter;
  readonly #retention: Retention;
  readonly #clock: RevisionClock;
  /** These records of history are on disk, oldest first. A full disk keeps fewer than the mirror does. */
  readonly #storedHistory: Pick<LogRecord, "key" | "checksum">[];
  #nextRevision: number;
  #gathering: { writes: LevelWrite[]; done: Promise<Outcomes> } | undefined;
  #idle: Promise<unknown> = Promise.resolve();
  #hasGarbage = true;
  #isClosed = false;

  /** Opens the log of a data folder, or creates both. A damaged log is refused before any file is changed. */
  static async open(
    folder: string,
    retention: Retention = defaultRetention,
    { issued = 0, logger, inspection }: LevelLogOptions = {},
  ): Promise<LevelLog> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const found = await (inspection ?? inspectFolder(folder));
    const [problem, ...others] = found.problems;
    if (problem)
      throw new Error(
        `the log in ${folder} is damaged: ${problem}${others.length > 0 ? `, and ${others.length} more` : ""}. ` +
          "No file was changed; run chandler check on this --data-dir to see what can be salvaged",
      );
    const log = new LevelLog(new LevelWriter(folder, found, logger), retention, found, issued);
    try {
      await log.#start(found.unmigrated);
    } catch (error) {
      // Reads are served even if the disk has no room for anything.
      const isFull = error instanceof StorageFullError || (error instanceof InDoubtError && log.isFull);
      if (isFull && log.revision > 0) return log;
      await log.close();
      throw error;
    }
    return log;
  }

  private constructor(writer: LevelWriter, retention: Retention, found: Inspection, issued: number) {
    super();
    const isPacked =
      found.objects.reduce((bytes, { value }) => bytes + value.length, 0) > packingStartsAtBytes;
    const entries = new Map(
      found.objects.map(parseEntry).map((entry) => [entry.key, isPacked ? packEntry(entry) : entry]),
    );
    this.restore(entries.values(), linkHistory(found.history.map(parseChange), entries));
    this.#writer = writer;
    this.#retention = retention;
    this.#storedHistory = found.history.map(({ key, checksum }) => ({ key, checksum }));
    this.#clock = new RevisionClock(Math.max(this.revision, issued));
    this.#nextRevision = this.#clock.first;
  }

  get isFull(): boolean {
    return this.#writer.reserve.isFull;
  }

  async put(key: string, value: string, expectedRevision: number, options?: PutOptions): Promise<Entry> {
    return (await this.#submit({ key, value, expectedRevision, isDeletion: options?.isDeletion }))
      .current as Entry;
  }

  async remove(key: string, expectedRevision: number): Promise<number> {
    return (await this.#submit({ key, value: undefined, expectedRevision, isDeletion: true })).revision;
  }

  async sync(): Promise<void> {}

  onCutOff(): void {}

  async compact(): Promise<void> {
    await this.#nextBatch().done;
    if (!this.isFull || !this.#hasGarbage || this.#isClosed) return;
    this.#hasGarbage = false;
    await this.#enqueue(() => this.#writer.reclaimSpace());
    await this.#enqueue(() => this.#fillReserve());
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#idle;
    await this.#writer.close();
  }

  async #start(unmigrated: readonly LogRecord[]): Promise<void> {
    await this.#writer.open();
    this.#writer.reserve.makeRoomToStart();
    await this.#fillReserve();
    await this.#migrate(unmigrated).catch((error: unknown) => {
      if (!(error instanceof StorageFullError)) throw error;
    });
    await retryOnFullDisk(() =>
      this.#commit([{ revision: this.#nextRevision++, time: Date.now(), key: "" }]),
    );
  }

  /**
   * Stores records of format 1 again with their checksums. The head's sums cover a record in either form,
   * so the log is whole after every batch, and the next start finishes what a kill or a full disk cut short.
   */
  async #migrate(records: readonly LogRecord[]): Promise<void> {
    for (let [start, end] = [0, 0]; start < records.length && !this.isFull; start = end) {
      for (let bytes = 0; end < records.length && bytes < migrationBatchBytes; end++)
        bytes += records[end]?.value.length ?? 0;
      await this.#writer.write({ puts: records.slice(start, end), removedKeys: [], head: this.#writer.head });
    }
  }

  async #submit(write: LevelWrite): Promise<Change> {
    const batch = this.#nextBatch();
    batch.writes.push(write);
    const outcome = (await batch.done).get(write) ?? new StaleWriteError(write.key);
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }

  #nextBatch(): { writes: LevelWrite[]; done: Promise<Outcomes> } {
    if (!this.#gathering || this.#isClosed) {
      const writes: LevelWrite[] = [];
      const done = this.#enqueue(async () => {
        // The requests that this turn of the event loop has yet to read share the sync too.
        await nextTurn();
        this.#gathering = undefined;
        await this.#writer.open();
        await this.#fillReserve();
        return retryOnFullDisk(() => this.#write(writes));
      });
      this.#gathering = { writes, done };
    }
    return this.#gathering;
  }

  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    if (this.#isClosed) throw new Error("the log is closed");
    const done = this.#idle.then(work);
    this.#idle = done.catch(() => {});
    return done;
  }

  #fillReserve(): Promise<void> {
    const { objectBytes, historyBytes } = this.usage;
    return this.#writer.fillReserve(objectBytes + historyBytes);
  }

  async #write(writes: readonly LevelWrite[]): Promise<Outcomes> {
    const outcomes: Outcomes = new Map();
    for (const write of writes)
      if (this.isFull && !write.isDeletion) outcomes.set(write, this.#writer.describeFullDisk());
    const allowed = writes.filter((write) => !outcomes.has(write));
    const time = Date.now();
    const isPacked = this.usage.objectBytes > packingStartsAtBytes;
    const changes = dropStaleWrites(allowed, this).map((write): Change => {
      const { key, value } = write;
      const revision = this.#nextRevision++;
      const previous = this.get(key);
      const entry = value === undefined ? undefined : { key, value, revision };
      const change = {
        revision,
        time,
        key,
        previous,
        current: entry && isPacked ? packEntry(entry, previous) : entry,
      };
      outcomes.set(write, change);
      return change;
    });
    await this.#commit(changes);
    return outcomes;
  }

  async #commit(changes: readonly Change[]): Promise<void> {
    const { head } = this.#writer;
    const { revision, time } = changes.at(-1) ?? head;
    const expired = this.expired(this.#retention);
    // History would copy every deleted object, so a full disk keeps only a record of the newest revision.
    const recorded = this.isFull ? changes.slice(-1).map(() => ({ revision, time, key: "" })) : changes;
    const lastDropped = historyKey(this.isFull ? revision - 1 : (expired.at(-1)?.revision ?? 0));
    const droppedCount = bisect(this.#storedHistory, ({ key }) => key > lastDropped);
    if (changes.length + droppedCount === 0) return this.forget(expired.length);

    const [history, dropped] = [recorded.map(historyRecord), this.#storedHistory.slice(0, droppedCount)];
    const objects = changes.flatMap(({ current }) => (current ? objectRecord(current) : []));
    const replaced = changes.flatMap(({ previous }) => (previous ? objectRecord(previous) : []));
    const removed = changes.flatMap(({ key, previous, current }) =>
      previous && !current ? objectPrefix + key : [],
    );
    await this.#clock.pass(this.#nextRevision);
    await this.#writer.write({
      puts: [...history, ...objects],
      removedKeys: [...dropped.map(({ key }) => key), ...removed],
      head: {
        id: head.id,
        revision,
        time,
        objects: head.objects + objects.length - replaced.length,
        objectSum: sumChecksums(objects, replaced, head.objectSum),
        historySum: sumChecksums(history, dropped, head.historySum),
      },
      onStored: () => {
        this.#hasGarbage ||= removed.length + dropped.length > 0;
        this.#storedHistory.splice(0, droppedCount);
        for (const { key, checksum } of history) this.#storedHistory.push({ key, checksum });
        this.forget(expired.length);
        if (changes.length > 0) this.advance(changes);
      },
    });
  }
}

/** The writer makes more room after each failure, and the next attempt holds only the deletions. */
function retryOnFullDisk<T>(attempt: () => Promise<T>): Promise<T> {
  const isRetriable = (error: unknown): boolean => error instanceof StorageFullError;
  return retry({ attempts: attemptsOnFullDisk, isRetriable, pauseMs: () => 0 }, attempt);
}
