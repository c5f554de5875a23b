import { isSliceOver, yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import type { Entry, LogReader } from "../../../storage/log.ts";
import { StoredItem } from "./item.ts";

/** Each label costs the index far more than its JSON, so an object with more than these is always a candidate. */
const maxIndexedLabels = 64;
const unindexed = "";

/** Indexes the newest objects of one kind by label. The index catches up when it is asked, so writes pay nothing. */
export class LabelIndex {
  readonly #log: LogReader;
  readonly #prefix: string;
  /** Each `name=value` maps to log keys. */
  readonly #keys = new Map<string, Set<string>>();
  #revision = 0;
  #idle: Promise<unknown> = Promise.resolve();

  constructor(log: LogReader, prefix: string) {
    this.#log = log;
    this.#prefix = prefix;
  }

  /** Returns, in order, the log keys under `prefix` whose label `name` may have had one of the values at `revision`. */
  keysWith(name: string, values: readonly string[], prefix: string, revision: number): Promise<string[]> {
    const found = this.#idle.then(async () => {
      await this.#catchUp();
      const labels = [...values.map((value) => `${name}=${value}`), unindexed];
      const indexed = labels.flatMap((label) => [...(this.#keys.get(label) ?? [])]);
      // The index may be ahead of `revision` by now.
      const changed = this.#log.changesAfter(revision, Infinity).map(({ key }) => key);
      return [...new Set([...indexed, ...changed])].filter((key) => key.startsWith(prefix)).sort();
    });
    this.#idle = found.catch(() => {});
    return found;
  }

  /** Objects must be parsed for their labels, so this works in slices. */
  async #catchUp(): Promise<void> {
    const [removed, added] = this.#takeChanges();
    for (const entry of removed) {
      if (isSliceOver()) await yieldToEventLoop();
      this.#remove(entry);
    }
    for (const entry of added) {
      if (isSliceOver()) await yieldToEventLoop();
      this.#add(entry);
    }
  }

  #takeChanges(): [removed: Entry[], added: Entry[]] {
    const since = this.#revision;
    this.#revision = this.#log.revision;
    if (!this.#log.holds(since)) {
      this.#keys.clear();
      return [[], [...this.#log.range(this.#prefix)]];
    }
    // Only what was indexed and what is there now matter, not the versions between.
    const changed = this.#log.changesAfter(since, Infinity).map(({ key }) => key);
    const keys = [...new Set(changed)].filter((key) => key.startsWith(this.#prefix));
    return [
      keys.flatMap((key) => this.#log.get(key, since) ?? []),
      keys.flatMap((key) => this.#log.get(key) ?? []),
    ];
  }

  #add(entry: Entry): void {
    for (const label of labelPairs(entry))
      this.#keys.set(label, (this.#keys.get(label) ?? new Set<string>()).add(entry.key));
  }

  #remove(entry: Entry): void {
    for (const label of labelPairs(entry)) {
      const keys = this.#keys.get(label);
      keys?.delete(entry.key);
      if (keys?.size === 0) this.#keys.delete(label);
    }
  }
}

function labelPairs(entry: Entry): string[] {
  const { labels = {} } = StoredItem.peek(entry);
  if (Object.keys(labels).length > maxIndexedLabels) return [unindexed];
  return Object.entries(labels).map(([name, value]) => `${name}=${value}`);
}
