import { randomUUID } from "node:crypto";
import {
  type Entry,
  InDoubtError,
  LeadLostError,
  type Log,
  type PutOptions,
  type Retention,
  StaleWriteError,
  UnavailableError,
} from "../log.ts";
import { RevisionClock } from "../revision-clock.ts";
import type { Logger } from "../storage.ts";
import { dropStaleWrites, type Write } from "../writes.ts";
import {
  type Etcd,
  isTransient,
  pause,
  put,
  repeat,
  retryPauseMs,
  retryTimeoutMs,
  type Step,
} from "./client.ts";
import { Follower } from "./follower.ts";
import {
  addRow,
  countFitting,
  formatHead,
  headKey,
  needsParts,
  type Parts,
  parseHead,
  type Row,
  requestSteps,
  sendParts,
  sumRevisions,
  waitingKey,
} from "./records.ts";

interface Waiter<T> {
  deadline: number;
  resolve(value: T): void;
  reject(error: unknown): void;
}

interface EtcdWrite extends Write {
  parts?: Parts;
  /** The write is refused unless this term runs. */
  term?: string;
  /** A chore changes no key. A mark takes a revision, and a compaction takes none. */
  chore?: "mark" | "compact";
}

/** A Writer is resolved with its revision. */
interface Writer extends EtcdWrite, Waiter<number> {
  /** The write had these revisions in commits that got no answer. They share a head, so at most one is stored. */
  unanswered: Map<string, number>;
}

/** Writes take less than half of a request, so that compaction keeps up with any rate of writes. */
const writeSteps = 56;
const maxYieldMs = 50;
const pollMs = 1000;

/**
 * EtcdLog is the log of several replicas. Each replica orders a batch against its copy, and commits the batch
 * if that copy is current. The watch on etcd only says when to read, so a lost watch costs nothing but time.
 */
export class EtcdLog extends Follower implements Log {
  /** A full etcd refuses deletions too, so it is reported as unavailable. */
  readonly isFull = false;
  readonly #retention: Retention;
  readonly #logger: Logger;
  readonly #readers = new Set<Waiter<void>>();
  readonly #writers = new Set<Writer>();
  readonly #cutOffListeners: (() => void)[] = [];
  readonly #closing = new AbortController();
  #serving: Promise<void> | undefined;
  #sentHead: string | undefined;
  #isBehind = true;
  #isInTouch = true;
  /** This is set while another replica waits to commit, and is aborted once that replica has committed. */
  #othersTurn: AbortController | undefined;

  static async open(etcd: Etcd, retention: Retention, logger: Logger): Promise<EtcdLog> {
    const log = new EtcdLog(etcd, retention, logger);
    await log.sync();
    if (log.isFounder) logger.info({ prefix: etcd.prefix }, "etcd held no log; started an empty one");
    // Each start takes a revision, which also shows at once whether etcd lets this replica write.
    else await log.#chore("mark");
    void repeat(() => log.#poll(), pollMs, log.#closing.signal);
    void repeat(() => log.#watch(), pollMs / 4, log.#closing.signal);
    return log;
  }

  private constructor(etcd: Etcd, retention: Retention, logger: Logger) {
    super(etcd);
    this.#retention = retention;
    this.#logger = logger;
  }

  get isInTouch(): boolean {
    return this.#isInTouch;
  }

  onCutOff(listener: () => void): void {
    this.#cutOffListeners.push(listener);
  }

  async put(
    key: string,
    value: string,
    expectedRevision: number,
    { term }: PutOptions & { term?: string } = {},
  ): Promise<Entry> {
    const parts = needsParts(value) ? await sendParts(this.etcd, value) : undefined;
    return { key, value, revision: await this.#write({ key, value, expectedRevision, parts, term }) };
  }

  remove(key: string, expectedRevision: number, term?: string): Promise<number> {
    return this.#write({ key, value: undefined, expectedRevision, term });
  }

  sync(): Promise<void> {
    return this.#wait((reader) => this.#readers.add(reader));
  }

  async compact(): Promise<void> {
    // The goal is fixed first, because steady writes always make more history due.
    const goal = this.expired(this.#retention).at(-1)?.revision ?? 0;
    while (this.holds(goal) && this.expired(this.#retention, 1).length > 0) await this.#chore("compact");
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#serving;
  }

  #chore(chore: EtcdWrite["chore"]): Promise<number> {
    return this.#write({ key: "", value: undefined, expectedRevision: 0, chore });
  }

  #write(write: EtcdWrite): Promise<number> {
    return this.#wait((waiter) => this.#writers.add({ ...write, ...waiter, unanswered: new Map() }));
  }

  #wait<T>(enqueue: (waiter: Waiter<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#closing.signal.aborted) throw new UnavailableError("the log is closed");
      enqueue({ resolve, reject, deadline: performance.now() + (this.#isInTouch ? retryTimeoutMs : 0) });
      this.#serving ??= Promise.resolve().then(() => this.#serve());
    });
  }

  async #serve(): Promise<void> {
    while (this.#readers.size + this.#writers.size > 0) {
      if (this.#othersTurn && this.#writers.size > 0) await pause(maxYieldMs, this.#othersTurn.signal);
      this.#othersTurn = undefined;
      // Readers that arrive later may know of a write that this round misses.
      const readers = [...this.#readers];
      try {
        const isCurrent = this.#writers.size > 0 && !this.#isBehind && (await this.#commit());
        if (!isCurrent) await this.#read();
        if (!this.#isInTouch) this.#logger.info({}, "etcd answers again");
        this.#isInTouch = true;
        for (const reader of readers) if (this.#readers.delete(reader)) reader.resolve();
      } catch (error) {
        const now = isTransient(error) && !this.#closing.signal.aborted ? performance.now() : Infinity;
        for (const reader of this.#readers)
          if (reader.deadline <= now && this.#readers.delete(reader)) reader.reject(error);
        for (const writer of this.#writers) if (writer.deadline <= now) this.#fail(writer, error as Error);
        await pause(retryPauseMs, this.#closing.signal);
      }
    }
    this.#serving = undefined;
  }

  /** Sends the first writers that fit into a request. Returns true when the copy proved to be current. */
  async #commit(): Promise<boolean> {
    const batch = this.#nextBatch();
    const isDeposed = ({ term }: Writer): boolean => term !== undefined && term !== this.leader;
    const allowed = batch.filter((writer) => !isDeposed(writer));
    const accepted = new Set(dropStaleWrites(allowed, this));
    const revised = batch.filter((writer) => accepted.has(writer) || writer.chore === "mark");
    // Every commit starts at the clock, since etcd may have been set back without this replica seeing it.
    const clock = new RevisionClock(this.highest);
    const [commit, time] = [randomUUID(), Date.now()];
    const revisions = new Map(revised.map((writer, index) => [writer, clock.first + index]));
    const rows = Array.from(
      revisions,
      ([{ key, value, parts }, revision]): Row => ({ revision, time, key, commit, value, parts }),
    );
    const change = this.#buildCommit(commit, rows);

    this.#sentHead = change?.head;
    const steps: Step[] = change
      ? [{ remove: { key: waitingKey } }, ...change.steps]
      : [{ read: { key: headKey } }];
    try {
      const [{ succeeded, results }] = await Promise.all([
        this.etcd.txn(this.guards, steps, change && [put(waitingKey, "")]),
        clock.pass(clock.first + rows.length),
      ]);
      if (!succeeded) return false;
      if (results[0]?.removed) this.#othersTurn = new AbortController();
    } catch (error) {
      for (const [writer, revision] of revisions) writer.unanswered.set(commit, revision);
      if (isTransient(error)) {
        this.#isBehind = true;
        throw error;
      }
      // etcd may report that it is full after storing the commit. Either way it still serves the readers.
      await this.#read();
      for (const writer of batch) {
        writer.unanswered.delete(commit);
        this.#fail(writer, error as Error);
      }
      return true;
    }
    if (change) this.take(change.head, rows);
    for (const writer of batch) {
      this.#writers.delete(writer);
      if (revisions.has(writer) || writer.chore) writer.resolve(revisions.get(writer) ?? 0);
      else writer.reject(isDeposed(writer) ? new LeadLostError() : new StaleWriteError(writer.key));
    }
    return true;
  }

  #nextBatch(): Writer[] {
    const writers = this.#writers.values();
    const length = countFitting(this.#writers, writeSteps);
    return Array.from({ length }, () => writers.next().value as Writer);
  }

  /** Returns the steps that add the rows and compact, or undefined when there is nothing to do. */
  #buildCommit(commit: string, rows: readonly Row[]): { head: string; steps: Step[] } | undefined {
    const additions = rows.flatMap(addRow);
    const compaction = this.planCompaction(this.#retention, requestSteps - additions.length);
    if (rows.length === 0 && !compaction) return undefined;
    const { floor } = compaction ?? parseHead(this.etcd, this.head ?? "");
    const [added, removed] = [
      rows.filter(({ value }) => value !== undefined),
      rows.map(({ key }) => this.get(key)),
    ];
    const head = formatHead({ commit, floor, sum: sumRevisions(added, removed, this.sum) });
    return { head, steps: [put(headKey, head), ...additions, ...(compaction?.steps ?? [])] };
  }

  /** Brings the copy up to date, and learns from it what became of the commits in doubt. */
  async #read(): Promise<void> {
    const { head } = this;
    const { commits, isReloaded } = await this.catchUp();
    this.#isBehind = false;
    if (this.head === head) return;
    const hasGap = isReloaded && head !== undefined;
    const gap = "the history in etcd does not continue this replica's";
    for (const writer of this.#writers) {
      const [, revision] = [...writer.unanswered].find(([commit]) => commits.has(commit)) ?? [];
      if (revision !== undefined) {
        this.#writers.delete(writer);
        writer.resolve(revision);
      } else if (hasGap && writer.unanswered.size > 0) this.#fail(writer, new UnavailableError(gap));
      writer.unanswered.clear();
    }
    if (!hasGap) return;
    this.#logger.warn({ cause: gap }, "read the whole log again; watchers must list again");
    // Clients refuse a list that is older than what they have seen.
    if (this.revision < this.highest) this.#chore("mark").catch(() => {});
  }

  /** Does nothing to a writer that has had its answer. */
  #fail(writer: Writer, error: Error): void {
    if (!this.#writers.delete(writer)) return;
    writer.reject(!writer.chore && writer.unanswered.size > 0 ? new InDoubtError(error.message) : error);
  }

  async #poll(): Promise<void> {
    try {
      await this.sync();
    } catch (error) {
      if (!this.#isInTouch || this.#closing.signal.aborted) return;
      this.#isInTouch = false;
      this.#logger.warn({ cause: (error as Error).message }, "cut off from etcd; not ready until it answers");
      for (const listener of this.#cutOffListeners) listener();
    }
  }

  async #watch(): Promise<void> {
    for await (const head of this.etcd.watch(headKey)) {
      if (head === this.head || head === this.#sentHead) continue;
      this.#isBehind = true;
      this.#othersTurn?.abort();
      this.sync().catch(() => {});
    }
  }
}
