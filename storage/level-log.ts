import { setImmediate as nextTurn } from "node:timers/promises";
import { Level } from "level";
import { encodeChange, historyKey, type Operation, readRecords } from "./folder/records.ts";
import {
  type Change,
  defaultRetention,
  type Entry,
  type Log,
  type Retention,
  StaleWriteError,
} from "./log.ts";
import { Mirror } from "./mirror.ts";
import { RevisionClock } from "./revision-clock.ts";
import { dropStaleWrites, type Write } from "./writes.ts";

interface Batch {
  writes: Write[];
  /** Resolves with the change that each write made. Stale writes are left out. */
  done: Promise<Map<Write, Change>>;
}

/** LevelLog is the log of a single replica. Writes that arrive during one sync share the next. */
export class LevelLog extends Mirror implements Log {
  readonly isInTouch = true;
  readonly isFull = false;
  readonly #db: Level;
  readonly #retention: Retention;
  readonly #clock: RevisionClock;
  #nextRevision: number;
  #gathering: Batch | undefined;
  #idle: Promise<unknown> = Promise.resolve();
  /** These changes failed to commit, but may have reached the disk all the same. */
  #inDoubt: Change[] | undefined;
  #isClosed = false;

  /** New revisions are past `issued`, whatever the clock says. */
  static async open(folder: string, retention: Retention = defaultRetention, issued = 0): Promise<LevelLog> {
    const db = await openLevel(folder, `the log in ${folder}`);
    try {
      const { entries, history } = await readRecords(db);
      const log = new LevelLog(db, retention, entries, history, issued);
      await log.#commit([{ revision: log.#nextRevision++, time: Date.now(), key: "" }]);
      return log;
    } catch (error) {
      await db.close();
      throw error;
    }
  }

  private constructor(
    db: Level,
    retention: Retention,
    entries: Iterable<Entry>,
    history: Change[],
    issued: number,
  ) {
    super();
    this.restore(entries, history);
    this.#db = db;
    this.#retention = retention;
    this.#clock = new RevisionClock(Math.max(this.revision, issued));
    this.#nextRevision = this.#clock.first;
  }

  async put(key: string, value: string, expectedRevision: number): Promise<Entry> {
    return (await this.#submit({ key, value, expectedRevision })).current as Entry;
  }

  async remove(key: string, expectedRevision: number): Promise<number> {
    return (await this.#submit({ key, value: undefined, expectedRevision })).revision;
  }

  async sync(): Promise<void> {}

  onCutOff(): void {}

  async compact(): Promise<void> {
    await this.#nextBatch().done;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#idle;
    await this.#db.close();
  }

  async #submit(write: Write): Promise<Change> {
    const batch = this.#nextBatch();
    batch.writes.push(write);
    const change = (await batch.done).get(write);
    if (!change) throw new StaleWriteError(write.key);
    return change;
  }

  #nextBatch(): Batch {
    if (this.#isClosed) throw new Error("the log is closed");
    if (!this.#gathering) {
      const writes: Write[] = [];
      const done = this.#idle.then(async () => {
        // The requests that this turn of the event loop has yet to read share the sync too.
        await nextTurn();
        this.#gathering = undefined;
        if (this.#inDoubt) await this.#recover(this.#inDoubt);
        const accepted = this.#order(writes);
        await this.#commit([...accepted.values()]);
        return accepted;
      });
      this.#gathering = { writes, done };
      this.#idle = done.catch(() => {});
    }
    return this.#gathering;
  }

  #order(writes: readonly Write[]): Map<Write, Change> {
    const accepted = new Map<Write, Change>();
    const time = Date.now();
    for (const write of dropStaleWrites(writes, this)) {
      const { key, value } = write;
      const revision = this.#nextRevision++;
      const current = value === undefined ? undefined : { key, value, revision };
      accepted.set(write, { revision, time, key, previous: this.get(key), current });
    }
    return accepted;
  }

  async #commit(changes: Change[]): Promise<void> {
    const expired = this.expired(this.#retention);
    const operations = [
      ...expired.map(({ revision }): Operation => ({ type: "del", key: historyKey(revision) })),
      ...changes.flatMap(encodeChange),
    ];
    if (operations.length === 0) return;
    await this.#clock.pass(this.#nextRevision);
    try {
      // A chained batch is faster than an array, whose operations Level would copy and inspect.
      const batch = this.#db.batch();
      for (const operation of operations) {
        if (operation.type === "put") batch.put(operation.key, operation.value);
        else batch.del(operation.key);
      }
      await batch.write({ sync: true });
    } catch (error) {
      this.#inDoubt = changes;
      throw diskError(error);
    }
    this.forget(expired.length);
    if (changes.length > 0) this.advance(changes);
  }

  /** LevelDB would append behind a torn record and lose what follows it. Reopening starts a clean file. */
  async #recover(inDoubt: Change[]): Promise<void> {
    try {
      await this.#db.close();
      await this.#db.open();
      if (inDoubt[0] && (await this.#db.has(historyKey(inDoubt[0].revision)))) this.advance(inDoubt);
      this.#inDoubt = undefined;
    } catch (error) {
      throw diskError(error);
    }
  }
}

/** LevelDB locks its folder until it is closed, or the process ends. */
export async function openLevel(folder: string, what: string): Promise<Level> {
  const db = new Level(folder);
  await db.open().catch((error: Error) => {
    const cause = (error.cause ?? error) as NodeJS.ErrnoException;
    const why = cause.code === "LEVEL_LOCKED" ? "another process is using it" : cause.message;
    throw new Error(`cannot open ${what}: ${why}`);
  });
  return db;
}

function diskError(error: unknown): Error {
  const { message } = ((error as Error).cause ?? error) as Error;
  return new Error(`the log could not be written: ${message}`, { cause: error });
}
