/** An Entry is one version of one key. Its `value` may be a getter, which a spread would leave out. */
export interface Entry {
  readonly key: string;
  readonly value: string;
  readonly revision: number;
}

/** Quotas and caps count an entry as this many bytes. */
export const entryBytes = ({ key, value }: Pick<Entry, "key" | "value">): number => key.length + value.length;

/** A Change is one step of history. A creation has no `previous`, a removal no `current`, and a start neither. */
export interface Change {
  readonly revision: number;
  readonly time: number;
  readonly key: string;
  readonly previous?: Entry;
  readonly current?: Entry;
}

export interface RangeOptions {
  /** Leave out this key and those before it. */
  after?: string;
  /** Read the state of this revision in place of the newest. */
  at?: number;
}

/** Usage is what the log holds in memory. */
export interface Usage {
  objects: number;
  /** This is the sum of `entryBytes` over the current entries. */
  objectBytes: number;
  /** `Retention.bytes` bounds this figure. */
  historyBytes: number;
}

export interface PutOptions {
  /** A put that deleting an object needs is accepted on a full disk, as every removal is. */
  isDeletion?: boolean;
}

/** Reads are synchronous, and see only what is durable. A revision that is not held throws `CompactedError`. */
export interface LogReader {
  readonly revision: number;
  readonly usage: Usage;
  /** Reports whether this log issued the revision and can still replay everything after it. */
  holds(revision: number): boolean;
  /** Returns the revision before the given one, if both are held. */
  revisionBefore(revision: number): number | undefined;
  get(key: string, at?: number): Entry | undefined;
  /** Returns entries in key order. A caller may wait between them, for as long as the revision is held. */
  range(prefix: string, options?: RangeOptions): Iterable<Entry>;
  changesAfter(revision: number, limit: number): Change[];
  /** Returns every version of the keys below `prefix` that a held revision shows. */
  retained(prefix: string): Iterable<Entry>;
  /**
   * Calls the listener with each commit once it is readable. A call with no changes means that history has
   * a gap, and earlier revisions are no longer held. Returns a function that unsubscribes.
   */
  subscribe(listener: (changes: readonly Change[]) => void): () => void;
}

/** A write throws `StaleWriteError` unless its key is at `expectedRevision`, which is 0 for an absent key. */
export interface Log extends LogReader {
  put(key: string, value: string, expectedRevision: number, options?: PutOptions): Promise<Entry>;
  remove(key: string, expectedRevision: number): Promise<number>;
  /** Resolves once reads show every write that any replica had acknowledged before the call. */
  sync(): Promise<void>;
  /** While the disk is full, writes other than deletions throw `StorageFullError`. */
  readonly isFull: boolean;
  /** A replica is out of touch while it cannot see the writes of the others. */
  readonly isInTouch: boolean;
  /** Calls the listener when `isInTouch` turns false. */
  onCutOff(listener: () => void): void;
  /** Drops the history that is past its age or size. */
  compact(): Promise<void>;
  close(): Promise<void>;
}

export interface Retention {
  ageMs: number;
  bytes: number;
}

export const defaultRetention: Retention = { ageMs: 5 * 60_000, bytes: 64 * 2 ** 20 };

export class StaleWriteError extends Error {
  constructor(key: string) {
    super(`${key} was changed by another write`);
  }
}

export class CompactedError extends Error {
  constructor(revision: number) {
    super(`revision ${revision} is not in the history of this log`);
  }
}

/** The storage cannot be reached, or refuses. Nothing was written. */
export class UnavailableError extends Error {}

/** The disk has no room for the write. Nothing was written. */
export class StorageFullError extends Error {}

/** Contact with the storage broke during a write. */
export class InDoubtError extends Error {
  constructor(why: string) {
    super(`the write may or may not have been stored: ${why}`);
  }
}

export class LeadLostError extends UnavailableError {
  constructor() {
    super("this replica no longer leads");
  }
}
