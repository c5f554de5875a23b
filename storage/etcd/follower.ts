import { randomUUID } from "node:crypto";
import type { Change, Entry, Retention } from "../log.ts";
import { Mirror } from "../mirror.ts";
import { RevisionClock } from "../revision-clock.ts";
import { type Etcd, type Guard, put, type Step, stillIs } from "./client.ts";
import { refuseNesting } from "./nesting.ts";
import {
  addRow,
  damaged,
  formatHead,
  headKey,
  leaderKey,
  type Parts,
  parseHead,
  type Row,
  readLog,
  removeRow,
  sumRevisions,
} from "./records.ts";

export interface Progress {
  /** These commits were read. */
  commits: Set<string>;
  /** The history could not be continued, so the whole log was read again. */
  isReloaded: boolean;
}

/** A Follower is one replica's copy of the log in etcd. Calls to its methods must not overlap. */
export class Follower extends Mirror {
  protected readonly etcd: Etcd;
  /** The head and the leader are the values that this replica last saw. */
  protected head: string | undefined;
  protected leader: string | undefined;
  /** The highest revision ever seen is past the newest one after etcd has been rolled back. */
  protected highest = 0;
  /** The founder is the replica that started the log. */
  protected isFounder = false;
  /** The head of each commit records this sum of the current entries' revisions. */
  protected sum = 0;
  #lastCommit: string | undefined;
  readonly #partsByRevision = new Map<number, Parts>();

  protected constructor(etcd: Etcd) {
    super();
    this.etcd = etcd;
  }

  /** The guards hold while no other replica has committed or taken the lead. */
  protected get guards(): Guard[] {
    return [stillIs(headKey, this.head), stillIs(leaderKey, this.leader)];
  }

  protected async catchUp(): Promise<Progress> {
    let reading = await readLog(this.etcd, this.revision, this.head);
    // The last row that was seen is missing when etcd was wiped or set back.
    const isContinued =
      reading.head !== undefined &&
      (reading.head === this.head ||
        (reading.commitAt !== undefined &&
          reading.commitAt === this.#lastCommit &&
          parseHead(this.etcd, reading.head).floor <= this.revision));
    if (!isContinued && this.revision > 0) reading = await readLog(this.etcd, 0);
    if (reading.head === undefined) {
      await this.#createLog(reading.rows.at(-1)?.revision ?? 0);
      return this.catchUp();
    }
    this.leader = reading.leader;
    if (isContinued) this.take(reading.head, reading.rows);
    else this.#reload(reading.head, reading.rows);
    return { commits: new Set(reading.rows.map((row) => row.commit)), isReloaded: !isContinued };
  }

  /** Adds durable rows to the copy. */
  protected take(head: string, rows: readonly Row[]): void {
    const changes = this.#toChanges(rows, new Map(), (key) => this.get(key));
    const [added, removed] = [changes.map(({ current }) => current), changes.map(({ previous }) => previous)];
    this.#acceptHead(head, sumRevisions(added, removed, this.sum));
    if (changes.length > 0) this.advance(changes);
    const forgotten = this.changesBefore(parseHead(this.etcd, head).floor);
    for (const revision of this.#deadRows(forgotten)) this.#partsByRevision.delete(revision);
    this.forget(forgotten.length);
  }

  /** Returns as much compaction as fits into `maxSteps` with the resulting floor, or undefined if none is due. */
  protected planCompaction(
    retention: Retention,
    maxSteps: number,
  ): { floor: number; steps: Step[] } | undefined {
    const steps: Step[] = [];
    let floor: number | undefined;
    for (const change of this.expired(retention, maxSteps)) {
      const removals = this.#deadRows([change]).flatMap((revision) =>
        removeRow(revision, this.#partsByRevision.get(revision)),
      );
      if (steps.length + removals.length > maxSteps) break;
      steps.push(...removals);
      floor = this.changesAfter(change.revision, 1)[0]?.revision;
    }
    return floor === undefined ? undefined : { floor, steps };
  }

  /** Returns the rows that no revision shows once the oldest changes, `forgotten`, are gone. */
  #deadRows(forgotten: readonly Change[]): number[] {
    return forgotten.flatMap(({ revision, current }) => [
      ...(current ? [] : [revision]),
      ...this.changesAfter(revision, 1).flatMap(({ previous }) => previous?.revision ?? []),
    ]);
  }

  #reload(head: string, rows: readonly Row[]): void {
    const { floor } = parseHead(this.etcd, head);
    const entries = new Map<string, Entry | undefined>();
    this.#partsByRevision.clear();
    const changes = this.#toChanges(rows, entries, () => undefined);
    const history = changes.filter(({ revision }) => revision >= floor);
    const present = [...entries.values()].filter((entry) => !!entry);
    this.#acceptHead(head, sumRevisions(present));
    this.restore(present, history);
  }

  #acceptHead(head: string, sum: number): void {
    if ((parseHead(this.etcd, head).sum ?? sum) !== sum)
      throw damaged(`etcd has lost a row of the log below ${this.etcd.prefix}`);
    this.head = head;
    this.sum = sum;
  }

  #toChanges(
    rows: readonly Row[],
    written: Map<string, Entry | undefined>,
    earlier: (key: string) => Entry | undefined,
  ): Change[] {
    return rows.map(({ revision, time, key, commit, value, parts }) => {
      const previous = written.has(key) ? written.get(key) : earlier(key);
      const current = value === undefined ? undefined : { key, value, revision };
      written.set(key, current);
      if (parts) this.#partsByRevision.set(revision, parts);
      this.#lastCommit = commit;
      this.highest = Math.max(this.highest, revision);
      return { revision, time, key, previous, current };
    });
  }

  /** Starts a log under an empty prefix, unless another replica is quicker. */
  async #createLog(lastStored: number): Promise<void> {
    await refuseNesting(this.etcd);
    const [commit, revision] = [randomUUID(), new RevisionClock(Math.max(this.highest, lastStored)).first];
    const head = put(headKey, formatHead({ commit, floor: revision }));
    const row = addRow({ revision, time: Date.now(), key: "", commit });
    this.isFounder = (await this.etcd.txn([stillIs(headKey, undefined)], [head, ...row])).succeeded;
  }
}
