import { bisect } from "./bisect.ts";
import {
  type Change,
  CompactedError,
  type Entry,
  entryBytes,
  type LogReader,
  type RangeOptions,
  type Retention,
  type Usage,
} from "./log.ts";

/** A change is assumed to cost this much memory, beside the value that it replaced. */
const changeOverheadBytes = 1024;

/** A sweep reads every key, so it waits until this share of them has gone. */
const goneShareToSweep = 1 / 16;

const sizeOf = (change: Change): number => changeOverheadBytes + (change.previous?.value.length ?? 0);

/** A Mirror holds a log's state and recent history in memory. A driver extends it and adds each durable change. */
export class Mirror implements LogReader {
  readonly #current = new Map<string, Entry>();
  /** The keys are sorted. A removed key stays while history mentions it, and then until the next sweep. */
  #keys: string[] = [];
  #goneKeyCount = 0;
  /** The first change only marks the oldest revision that is held. */
  #history: Change[] = [];
  #objectBytes = 0;
  #historyBytes = 0;
  readonly #historyByKey = new Map<string, Change[]>();
  readonly #listeners = new Set<(changes: readonly Change[]) => void>();

  get revision(): number {
    return this.#history.at(-1)?.revision ?? 0;
  }

  get usage(): Usage {
    return { objects: this.#current.size, objectBytes: this.#objectBytes, historyBytes: this.#historyBytes };
  }

  holds(revision: number): boolean {
    return this.#history[this.#indexAfter(revision) - 1]?.revision === revision;
  }

  revisionBefore(revision: number): number | undefined {
    return this.holds(revision) ? this.#history[this.#indexAfter(revision) - 2]?.revision : undefined;
  }

  get(key: string, at: number = this.revision): Entry | undefined {
    if (at === this.revision) return this.#current.get(key);
    this.#requireHeld(at);
    return this.#entryAt(key, at);
  }

  *range(prefix: string, { after = "", at = this.revision }: RangeOptions = {}): Iterable<Entry> {
    this.#requireHeld(at);
    for (const key of this.#keysFrom(prefix, after)) {
      const entry = this.#entryAt(key, at);
      if (!entry) continue;
      yield entry;
      if (at < (this.#history[0]?.revision ?? 0)) throw new CompactedError(at);
    }
  }

  changesAfter(revision: number, limit: number): Change[] {
    this.#requireHeld(revision);
    const start = this.#indexAfter(revision);
    return this.#history.slice(start, start + limit);
  }

  *retained(prefix: string): Iterable<Entry> {
    for (const key of this.#keysFrom(prefix, "")) {
      for (const { previous } of this.#historyByKey.get(key) ?? []) if (previous) yield previous;
      const entry = this.#current.get(key);
      if (entry) yield entry;
    }
  }

  subscribe(listener: (changes: readonly Change[]) => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Replaces the mirror's state with the newest stored entries and the history that led to them. */
  protected restore(entries: Iterable<Entry>, history: readonly Change[]): void {
    this.#current.clear();
    this.#historyByKey.clear();
    this.#history = [];
    this.#historyBytes = 0;
    this.#objectBytes = 0;
    for (const entry of entries) this.#setCurrent(entry.key, entry);
    for (const change of history) this.#record(change);
    this.#keys = [...new Set([...this.#current.keys(), ...this.#historyByKey.keys()])].sort();
    for (const listener of this.#listeners) listener([]);
  }

  protected advance(changes: readonly Change[]): void {
    for (const change of changes) {
      const { key, current } = change;
      if (current && !this.#isKnown(key)) {
        const index = bisect(this.#keys, (other) => other > key);
        if (this.#keys[index - 1] !== key) this.#keys.splice(index, 0, key);
      }
      this.#setCurrent(key, current);
      this.#record(change);
    }
    for (const listener of this.#listeners) listener(changes);
  }

  /** Returns the changes that `forget` should drop. A revision ages from the moment that it is superseded. */
  protected expired({ ageMs, bytes }: Retention, limit = Infinity): Change[] {
    const cutoff = Date.now() - ageMs;
    let remaining = this.#historyBytes;
    let count = 0;
    for (let next = this.#history[1]; next && count < limit; next = this.#history[count + 1]) {
      if (next.time > cutoff && remaining <= bytes) break;
      remaining -= sizeOf(next);
      count++;
    }
    return this.#history.slice(0, count);
  }

  protected changesBefore(revision: number): Change[] {
    return this.#history.slice(0, this.#indexAfter(revision - 1));
  }

  protected forget(count: number): void {
    if (count === 0) return;
    for (const change of this.#history.slice(1, count + 1)) {
      this.#historyBytes -= sizeOf(change);
      const changes = this.#historyByKey.get(change.key);
      changes?.shift();
      if (changes?.length === 0) this.#historyByKey.delete(change.key);
      if (changes && !this.#isKnown(change.key)) this.#goneKeyCount++;
    }
    this.#history.splice(0, count);
    if (this.#goneKeyCount <= this.#keys.length * goneShareToSweep) return;
    this.#keys = this.#keys.filter((key) => this.#isKnown(key));
    this.#goneKeyCount = 0;
  }

  #setCurrent(key: string, entry: Entry | undefined): void {
    const replaced = this.#current.get(key);
    this.#objectBytes += (entry ? entryBytes(entry) : 0) - (replaced ? entryBytes(replaced) : 0);
    if (entry) this.#current.set(key, entry);
    else this.#current.delete(key);
  }

  #record(change: Change): void {
    this.#history.push(change);
    if (this.#history.length === 1) return;
    this.#historyBytes += sizeOf(change);
    if (!change.previous && !change.current) return;
    const changes = this.#historyByKey.get(change.key);
    if (changes) changes.push(change);
    else this.#historyByKey.set(change.key, [change]);
  }

  #entryAt(key: string, revision: number): Entry | undefined {
    const changes = revision < this.revision ? this.#historyByKey.get(key) : undefined;
    const next = changes?.[bisect(changes, (change) => change.revision > revision)];
    return next ? next.previous : this.#current.get(key);
  }

  *#keysFrom(prefix: string, after: string): Iterable<string> {
    for (let [index, last] = [-1, after]; ; ) {
      // Keys may have come or gone while the caller was waiting.
      index =
        this.#keys[index] === last ? index + 1 : bisect(this.#keys, (key) => key >= prefix && key > last);
      const key = this.#keys[index];
      if (!key?.startsWith(prefix)) return;
      yield (last = key);
    }
  }

  #isKnown(key: string): boolean {
    return this.#current.has(key) || this.#historyByKey.has(key);
  }

  #indexAfter(revision: number): number {
    return bisect(this.#history, (change) => change.revision > revision);
  }

  #requireHeld(revision: number): void {
    if (!this.holds(revision)) throw new CompactedError(revision);
  }
}
