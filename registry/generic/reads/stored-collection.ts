import { isSliceOver, yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import type { Change, Entry, LogReader } from "../../../storage/log.ts";
import type { StoredKind } from "../kind.ts";
import type { Selection } from "../selectors/selection.ts";
import { type Collection, eventType, type Member, type ObjectEvent, type Position } from "./collection.ts";
import { keyPrefix, objectKey, StoredItem } from "./item.ts";
import { LabelIndex } from "./label-index.ts";
import type { Snapshot } from "./snapshot.ts";

/** A StoredMember only names a version, so that a slow reader keeps no object alive that the log has dropped. */
class StoredMember implements Member {
  readonly key: string;
  readonly #log: LogReader;
  readonly #logKey: string;
  readonly #revision: number;
  readonly #snapshotRevision: number;

  constructor(log: LogReader, { key, entry }: StoredItem, snapshotRevision: number) {
    this.key = key;
    this.#log = log;
    this.#logKey = entry.key;
    this.#revision = entry.revision;
    this.#snapshotRevision = snapshotRevision;
  }

  load(): StoredItem {
    const current = this.#log.get(this.#logKey);
    if (current?.revision === this.#revision) return StoredItem.of(current);
    return new StoredItem(this.#log.get(this.#logKey, this.#snapshotRevision) as Entry);
  }
}

export class StoredCollection implements Collection {
  readonly #kind: StoredKind;
  readonly #log: LogReader;
  readonly #prefix: string;
  readonly #labels: LabelIndex;

  constructor(kind: StoredKind, log: LogReader) {
    this.#kind = kind;
    this.#log = log;
    this.#prefix = keyPrefix(kind);
    this.#labels = new LabelIndex(log, this.#prefix);
  }

  versionAt(revision: number): string {
    return String(revision);
  }

  positionOf(resourceVersion: bigint): Position {
    return { revision: Number(resourceVersion) };
  }

  holds(revision: number): boolean {
    return this.#log.holds(revision);
  }

  async select(snapshot: Snapshot, selection: Selection, afterKey: string, limit: number): Promise<Member[]> {
    const name = selection.exactly("metadata.name");
    if (name !== undefined && (selection.namespace || !this.#kind.namespaced)) {
      const item = snapshot.item(this.#kind, selection.namespace, name);
      return item && item.key > afterKey && selection.matches(item) ? [item] : [];
    }
    const members: Member[] = [];
    for (const item of await this.#findCandidates(snapshot, selection, afterKey)) {
      if (
        selection.matches(item) &&
        members.push(new StoredMember(this.#log, item, snapshot.revision)) >= limit
      )
        break;
      // A selector may have to parse each object.
      if (selection.hasSelectors && isSliceOver()) await yieldToEventLoop();
    }
    return members;
  }

  /** Only a first page uses the label index, so that later pages do not sort all matches again. */
  async #findCandidates(
    snapshot: Snapshot,
    selection: Selection,
    afterKey: string,
  ): Promise<Iterable<StoredItem>> {
    const label = selection.requiredLabel;
    if (!label || afterKey || snapshot.revision !== this.#log.revision)
      return snapshot.items(this.#kind, selection.namespace, afterKey);
    const prefix = this.#prefix + (selection.namespace && objectKey(selection.namespace, ""));
    const keys = await this.#labels.keysWith(label.key, label.values ?? [], prefix, snapshot.revision);
    return keys
      .flatMap((key) => this.#log.get(key, snapshot.revision) ?? [])
      .map((entry) => StoredItem.of(entry));
  }

  async find(snapshot: Snapshot, namespace: string, name: string): Promise<Member | undefined> {
    return snapshot.item(this.#kind, namespace, name);
  }

  dependsOn(change: Change): boolean {
    return change.key.startsWith(this.#prefix);
  }

  events({ previous, current, revision }: Change, selection: Selection): ObjectEvent[] {
    const isSelected = (entry: Entry | undefined): entry is Entry =>
      !!entry && selection.matches(StoredItem.of(entry));
    const wasSelected = isSelected(previous);
    if (isSelected(current)) return [{ type: eventType(wasSelected, true), member: StoredItem.of(current) }];
    if (!wasSelected) return [];
    return [
      { type: "DELETED", member: new StoredItem({ key: previous.key, value: previous.value, revision }) },
    ];
  }
}
