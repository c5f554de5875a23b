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

  constructor(log: LogReader, prefix: string) {
    this.#log = log;
    this.#prefix = prefix;
  }

  /** Returns, in order, the log keys under `prefix` whose label `name` may have one of the values. */
  keysWith(name: string, values: readonly string[], prefix: string): string[] {
    this.#catchUp();
    return [...new Set(values.map((value) => `${name}=${value}`)), unindexed]
      .flatMap((label) => [...(this.#keys.get(label) ?? [])])
      .filter((key) => key.startsWith(prefix))
      .sort();
  }

  #catchUp(): void {
    if (this.#log.holds(this.#revision)) {
      // Only what was indexed and what is there now matter, not the versions between.
      const indexed = new Map<string, Entry | undefined>();
      for (const { key, previous } of this.#log.changesAfter(this.#revision, Infinity))
        if (key.startsWith(this.#prefix) && !indexed.has(key)) indexed.set(key, previous);
      for (const [key, previous] of indexed) {
        const current = this.#log.get(key);
        if (previous) this.#remove(previous);
        if (current) this.#add(current);
      }
    } else {
      this.#keys.clear();
      for (const entry of this.#log.range(this.#prefix)) this.#add(entry);
    }
    this.#revision = this.#log.revision;
  }

  #add(entry: Entry): void {
    for (const label of labelPairs(StoredItem.of(entry)))
      this.#keys.set(label, (this.#keys.get(label) ?? new Set<string>()).add(entry.key));
  }

  #remove(entry: Entry): void {
    for (const label of labelPairs(new StoredItem(entry))) {
      const keys = this.#keys.get(label);
      keys?.delete(entry.key);
      if (keys?.size === 0) this.#keys.delete(label);
    }
  }
}

function labelPairs({ labels = {} }: StoredItem): string[] {
  if (Object.keys(labels).length > maxIndexedLabels) return [unindexed];
  return Object.entries(labels).map(([name, value]) => `${name}=${value}`);
}
