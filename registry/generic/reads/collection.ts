import type { Change } from "../../../storage/log.ts";
import { badRequest } from "../errors.ts";
import type { Selection } from "../selectors/selection.ts";
import type { Item } from "./item.ts";
import type { Snapshot } from "./snapshot.ts";

export interface LoadOptions {
  /** A brief item may lack all but its metadata and what its columns read. */
  isBrief?: boolean;
  signal?: AbortSignal;
}

/** A Member is an object that was selected, and whose content may still have to be computed. */
export interface Member {
  readonly key: string;
  load(options?: LoadOptions): Item | Promise<Item>;
}

export interface ObjectEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  member: Member;
}

/** A Position with an `ordinal` lies among the events of its revision, after the one so numbered. */
export interface Position {
  revision: number;
  ordinal?: number;
}

/** A Collection is what get, list and watch need of a kind. Stored kinds and views differ in nothing else. */
export interface Collection {
  /** Returns the resourceVersion that stands for the state at a revision. */
  versionAt(revision: number): string;
  positionOf(resourceVersion: bigint): Position;
  /** Tells whether the state at this revision can still be served. */
  holds(revision: number): boolean;
  /** Selects members after `afterKey`, in key order: at least `limit` of them, if there are that many. */
  select(snapshot: Snapshot, selection: Selection, afterKey: string, limit: number): Promise<Member[]>;
  find(snapshot: Snapshot, namespace: string, name: string): Promise<Member | undefined>;
  /** Returns false, cheaply, for a change that causes no event. */
  dependsOn(change: Change): boolean;
  events(
    change: Change,
    selection: Selection,
    afterOrdinal: number,
  ): ObjectEvent[] | AsyncIterable<ObjectEvent>;
}

/** Returns undefined for the two versions that name no position: unset and "0". */
export function parsePosition(
  collection: Collection,
  resourceVersion: string | undefined,
): Position | undefined {
  if (!resourceVersion) return undefined;
  if (!/^\d{1,20}$/.test(resourceVersion))
    throw badRequest(
      `invalid resource version ${JSON.stringify(resourceVersion)}: it must be a decimal number`,
    );
  return BigInt(resourceVersion) === 0n ? undefined : collection.positionOf(BigInt(resourceVersion));
}

/** Tells how an object's move into, within or out of a selection is reported. */
export function eventType(wasSelected: boolean, isSelected: boolean): ObjectEvent["type"] {
  if (!isSelected) return "DELETED";
  return wasSelected ? "MODIFIED" : "ADDED";
}
