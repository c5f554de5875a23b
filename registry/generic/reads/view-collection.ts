import { createHash } from "node:crypto";
import { yieldToEventLoop } from "../../../lib/async/time-slice.ts";
import { jsonEqual } from "../../../lib/json/deep.ts";
import { bisect } from "../../../storage/bisect.ts";
import { ContentLostError } from "../../../storage/content-store.ts";
import { type Change, CompactedError, type LogReader } from "../../../storage/log.ts";
import { ApiError, unavailable } from "../errors.ts";
import type { Row, ViewKind } from "../kind.ts";
import { joinPieces, lengthOf, slicePieces, toPieces } from "../pieces.ts";
import type { Selection } from "../selectors/selection.ts";
import { versionKey } from "../version-record.ts";
import { type Collection, eventType, type Member, type ObjectEvent, type Position } from "./collection.ts";
import { keyPrefix, objectKey, StoredItem } from "./item.ts";
import { Snapshot } from "./snapshot.ts";
import { loadPartition, type Partition, rowName, ViewMember } from "./view-rows.ts";

/** A view's resourceVersion is revision × 10⁶ + ordinal. Events count from 1; the last ordinal means "all of the revision". */
const lastOrdinal = 999_999;

/** A watch asks for the row of the source that lies this far ahead. */
const lookahead = 4;

const maxUnhashedBytes = 64 * 1024;

const formatVersion = (revision: number, ordinal: number): string =>
  `${revision}${String(ordinal).padStart(6, "0")}`;

export class ViewCollection implements Collection {
  readonly #kind: ViewKind;
  readonly #log: LogReader;
  readonly #prefixes: string[];

  constructor(kind: ViewKind, log: LogReader) {
    this.#kind = kind;
    this.#log = log;
    this.#prefixes = [kind.source, ...(kind.inputs ?? []).map((input) => input.kind)].map(keyPrefix);
  }

  /** Before this revision, another version of Chandler served this log, and its rows may have differed. */
  get #firstRevision(): number {
    return this.#log.get(versionKey)?.revision ?? 0;
  }

  versionAt(revision: number): string {
    return formatVersion(revision, lastOrdinal);
  }

  positionOf(resourceVersion: bigint): Position {
    const ordinal = Number(resourceVersion % 1_000_000n);
    return {
      revision: Number(resourceVersion / 1_000_000n),
      ordinal: ordinal === lastOrdinal ? undefined : ordinal,
    };
  }

  holds(revision: number): boolean {
    return revision >= this.#firstRevision && this.#log.holds(revision);
  }

  async select(snapshot: Snapshot, selection: Selection, afterKey: string, limit: number): Promise<Member[]> {
    const members: Member[] = [];
    for (const source of this.#sourcesFor(snapshot, selection, afterKey)) {
      const partition = await loadPartition(this.#kind, source, snapshot);
      const { rows } = partition;
      const prefix = this.#namePrefix(source, selection);
      const isInRange = ({ name }: Row): boolean =>
        name >= prefix && objectKey(source.namespace, name) > afterKey;
      for (let index = bisect(rows, isInRange); rows[index]?.name.startsWith(prefix); index++) {
        const member = this.#toMember(partition, rows[index] as Row);
        if (selection.matches(member) && members.push(member) >= limit) return members;
      }
    }
    return members;
  }

  async find(snapshot: Snapshot, namespace: string, name: string): Promise<Member | undefined> {
    const source = snapshot.item(this.#kind.source, namespace, this.#sourceNameOf(name));
    if (!source) return undefined;
    this.#refuseOutage(source, true);
    const partition = await loadPartition(this.#kind, source, snapshot);
    const row = partition.rows[bisect(partition.rows, (other) => other.name >= name)];
    return row?.name === name ? this.#toMember(partition, row) : undefined;
  }

  dependsOn(change: Change): boolean {
    return change.key === versionKey || this.#prefixes.some((prefix) => change.key.startsWith(prefix));
  }

  /** Ordinals count every row of every affected source, changed or not, so they do not depend on the selection. */
  async *events(change: Change, selection: Selection, afterOrdinal: number): AsyncIterable<ObjectEvent> {
    if (change.key === versionKey)
      throw new ApiError("Expired", "a replica of another version of Chandler has started or stopped");
    try {
      let ordinal = 0;
      const affected = await this.#affectedPartitions(change, selection);
      for (const [index, [old, current]] of affected.entries()) {
        this.#prepare(affected[index + lookahead]?.[1], selection);
        for (const [oldRow, row] of pairByName(old?.rows ?? [], current?.rows ?? [])) {
          if (++ordinal >= lastOrdinal)
            throw new ApiError("Expired", "one change affects too many objects to replay");
          if (ordinal <= afterOrdinal || oldRow === row) continue;
          await yieldToEventLoop();
          const version = formatVersion(change.revision, ordinal);
          const selected = (partition?: Partition, of?: Row): ViewMember | undefined => {
            const member = partition && of && new ViewMember(this.#kind, partition.source, of, version);
            return member && selection.matches(member) ? member : undefined;
          };
          const [before, after] = [selected(old, oldRow), selected(current, row)];
          const member = after ?? before;
          if (!member || (before && after && (await isSame(before.row, after.row)))) continue;
          const load: Member["load"] = (options) => member.load(options).catch(expireIfLost);
          yield { type: eventType(!!before, !!after), member: { key: member.key, load } };
        }
      }
    } catch (error) {
      expireIfLost(error);
    }
  }

  /** Starts on a row that is due soon, so that workers compute it while the serving thread sends others. */
  #prepare(partition: Partition | undefined, selection: Selection): void {
    const [row] = partition?.rows ?? [];
    // A failure shows again when the row's turn comes.
    if (partition && row && selection.matches(this.#toMember(partition, row)))
      Promise.resolve()
        .then(() => row.body())
        .catch(() => {});
  }

  async #affectedPartitions(change: Change, selection: Selection): Promise<(Partition | undefined)[][]> {
    const sources = this.#affectedSources(change);
    const wanted = this.#sourceNamedBy(selection);
    if (wanted !== undefined && !sources.some(({ name }) => name === wanted)) return [];
    const revisionBefore = this.#log.revisionBefore(change.revision);
    if (revisionBefore === undefined) throw new CompactedError(change.revision);
    const snapshots = [new Snapshot(this.#log, revisionBefore), new Snapshot(this.#log, change.revision)];
    const sides = ({ namespace, name }: StoredItem): Promise<Partition | undefined>[] =>
      snapshots.map(async (snapshot) => {
        const source = snapshot.item(this.#kind.source, namespace, name);
        // Rows that are only out of reach must not be reported as deleted.
        const outage = source && this.#kind.outage?.(source.object, name === wanted);
        if (outage) throw new ApiError("Expired", outage);
        return source && loadPartition(this.#kind, source, snapshot);
      });
    return Promise.all(sources.map((source) => Promise.all(sides(source))));
  }

  #affectedSources({ key, previous, current, revision }: Change): StoredItem[] {
    const versions = [previous, current].flatMap((entry) => (entry ? [StoredItem.of(entry)] : []));
    const input = this.#kind.inputs?.find(({ kind }) => key.startsWith(keyPrefix(kind)));
    if (!input) return versions.slice(0, 1);
    const sources = new Snapshot(this.#log, revision).items(this.#kind.source, versions[0]?.namespace ?? "");
    return [...sources].filter((source) =>
      versions.some(({ object }) => input.bearsOn(object, source.object)),
    );
  }

  /** Returns the sources that can have selected rows after `afterKey`, in the order of those rows. */
  #sourcesFor(snapshot: Snapshot, selection: Selection, afterKey: string): StoredItem[] {
    const { source, nameFields } = this.#kind;
    const wanted = this.#sourceNamedBy(selection);
    const sources = [...snapshot.items(source, selection.namespace, nameFields ? "" : afterKey)].filter(
      ({ name }) => name === (wanted ?? name),
    );
    for (const item of sources) this.#refuseOutage(item, wanted !== undefined);
    return nameFields ? sources.sort((a, b) => (`${a.key}:` < `${b.key}:` ? -1 : 1)) : sources;
  }

  #sourceNamedBy(selection: Selection): string | undefined {
    const name = selection.exactly("metadata.name");
    const field = this.#kind.nameFields?.[0];
    return name === undefined ? field && selection.exactly(field) : this.#sourceNameOf(name);
  }

  /** Returns the prefix that the names of all selected rows of a source share. */
  #namePrefix(source: StoredItem, selection: Selection): string {
    const parts = [source.name];
    for (const field of this.#kind.nameFields?.slice(1) ?? []) {
      const value = selection.exactly(field);
      if (value === undefined) break;
      parts.push(value);
    }
    return selection.exactly("metadata.name") ?? rowName(...parts);
  }

  #sourceNameOf(name: string): string {
    return this.#kind.nameFields ? (name.split(":", 1)[0] ?? "") : name;
  }

  #toMember({ source, revision }: Partition, row: Row): ViewMember {
    return new ViewMember(this.#kind, source, row, this.versionAt(Math.max(revision, this.#firstRevision)));
  }

  #refuseOutage(source: StoredItem, isNamed: boolean): void {
    const outage = this.#kind.outage?.(source.object, isNamed);
    if (outage) throw unavailable(outage);
  }
}

function expireIfLost(error: unknown): never {
  if (error instanceof ContentLostError)
    throw new ApiError("Expired", `cannot replay a change: ${error.message}`);
  throw error;
}

async function isSame(a: Row, b: Row): Promise<boolean> {
  if (!jsonEqual(a.labels, b.labels)) return false;
  // A brief form is a part of its body, so a difference there spares hashing both bodies.
  if (a.brief && b.brief && (await a.brief()) !== (await b.brief())) return false;
  return (await fingerprint(a)) === (await fingerprint(b));
}

/** A large body is hashed, so that a watch does not hold it while the other body is computed. */
async function fingerprint(row: Row): Promise<string> {
  const pieces = toPieces(await row.body());
  if (lengthOf(pieces) <= maxUnhashedBytes)
    return pieces.length === 1 ? String(pieces[0]) : joinPieces(pieces).toString();
  const hash = createHash("sha256");
  for (const slice of slicePieces(pieces, 2 ** 20)) {
    for (const piece of slice) hash.update(piece);
    await yieldToEventLoop();
  }
  return hash.digest("hex");
}

/** Walks two sorted lists of rows side by side. */
function* pairByName(
  left: readonly Row[],
  right: readonly Row[],
): Iterable<[Row | undefined, Row | undefined]> {
  for (let l = 0, r = 0; l < left.length || r < right.length; ) {
    const [a, b] = [left[l], right[r]];
    yield [
      a && (!b || a.name <= b.name) ? left[l++] : undefined,
      b && (!a || b.name <= a.name) ? right[r++] : undefined,
    ];
  }
}
