import { CompactedError, type LogReader } from "../../../storage/log.ts";
import { forbiddenValue, unsupportedValue } from "../causes.ts";
import { type Cause, invalidOptions } from "../errors.ts";
import type { Selection } from "../selectors/selection.ts";
import { type Collection, type ObjectEvent, type Position, parsePosition } from "./collection.ts";
import { type ListOptions, newestSnapshot } from "./list.ts";
import type { Snapshot } from "./snapshot.ts";

export interface WatchOptions extends ListOptions {
  allowWatchBookmarks?: boolean;
}

export type WatchEvent =
  ObjectEvent | { type: "BOOKMARK"; resourceVersion: string; endsInitialEvents: boolean };

type Send = (event: WatchEvent) => Promise<void> | undefined;

const changesPerRead = 256;
const membersPerRead = 500;

/**
 * A Watch is a cursor over the log's history. It reads at its consumer's pace and buffers nothing, so a slow watcher
 * holds one event and holds nobody up; one that falls behind the history gets 410.
 */
export class Watch {
  readonly #log: LogReader;
  readonly #collection: Collection;
  readonly #selection: Selection;
  readonly #options: WatchOptions;
  readonly #start: Position;
  /** The objects of this state, if there is one, are sent first. */
  readonly #initial: Snapshot | undefined;
  #cursor = 0;
  #wake: (() => void) | undefined;
  #isBookmarkDue = false;
  #isEnding = false;

  /** Throws at once when the options are wrong. A position that is gone fails `run` instead. */
  constructor(log: LogReader, collection: Collection, selection: Selection, options: WatchOptions) {
    checkOptions(options);
    this.#log = log;
    this.#collection = collection;
    this.#selection = selection;
    this.#options = options;
    const position = parsePosition(collection, options.resourceVersion);
    this.#initial = (options.sendInitialEvents ?? !position) ? newestSnapshot(log, position) : undefined;
    this.#start = position && !this.#initial ? position : { revision: log.revision };
  }

  /** Sends a bookmark at the next chance, if the client allows them. */
  bookmark(): void {
    this.#isBookmarkDue = this.#options.allowWatchBookmarks === true;
    this.#wake?.();
  }

  /** Ends the events, after a last bookmark. */
  end(): void {
    this.#isEnding = true;
    this.bookmark();
  }

  /** Sends each event, and waits for `send` before it reads on. */
  async run(send: Send): Promise<void> {
    const { revision, ordinal } = this.#start;
    const cursor = ordinal === undefined ? revision : this.#log.revisionBefore(revision);
    if (cursor === undefined || !this.#collection.holds(cursor)) throw new CompactedError(revision);
    this.#cursor = cursor;
    const unsubscribe = this.#log.subscribe((changes) => {
      if (!this.#wake) return;
      // An idle watch steps over other kinds' changes here, so that they neither wake it nor leave it behind.
      const hasGap = !this.#log.holds(this.#cursor);
      if (hasGap || changes.some((change) => this.#collection.dependsOn(change))) this.#wake();
      else this.#cursor = this.#log.revision;
    });
    try {
      if (this.#initial) await this.#sendInitialEvents(this.#initial, send);
      for (let isLast = false; !isLast; ) {
        isLast = this.#isEnding;
        await this.#sendNextEvents(send);
        if (this.#isBookmarkDue) await send(this.#bookmarkEvent(false));
        if (!this.#isEnding && !this.#isBookmarkDue && this.#cursor === this.#log.revision)
          await this.#idle();
      }
    } finally {
      unsubscribe();
    }
  }

  async #sendInitialEvents(snapshot: Snapshot, send: Send): Promise<void> {
    for (let afterKey: string | undefined = ""; afterKey !== undefined; ) {
      const members = await this.#collection.select(snapshot, this.#selection, afterKey, membersPerRead);
      for (const member of members) await send({ type: "ADDED", member });
      afterKey = members.length < membersPerRead ? undefined : members.at(-1)?.key;
    }
    if (this.#options.sendInitialEvents && this.#options.allowWatchBookmarks)
      await send(this.#bookmarkEvent(true));
  }

  /** Each change is read in its turn, so that a slow watcher keeps none alive that history has dropped. */
  async #sendNextEvents(send: Send): Promise<void> {
    for (let count = 0; count < changesPerRead; count++) {
      const [change] = this.#log.changesAfter(this.#cursor, 1);
      if (!change) return;
      if (this.#collection.dependsOn(change)) {
        const afterOrdinal = change.revision === this.#start.revision ? (this.#start.ordinal ?? 0) : 0;
        const events = this.#collection.events(change, this.#selection, afterOrdinal);
        // A `for await` would cost each watcher of a stored kind several promises.
        if (Array.isArray(events)) for (const event of events) await send(event);
        else for await (const event of events) await send(event);
      }
      this.#cursor = change.revision;
    }
  }

  #bookmarkEvent(endsInitialEvents: boolean): WatchEvent {
    this.#isBookmarkDue = false;
    return { type: "BOOKMARK", resourceVersion: this.#collection.versionAt(this.#cursor), endsInitialEvents };
  }

  #idle(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = () => {
        this.#wake = undefined;
        resolve();
      };
    });
  }
}

function checkOptions(options: WatchOptions): void {
  const { sendInitialEvents, resourceVersionMatch: match, continue: token } = options;
  const causes: Cause[] = [];
  const forbid = (why: string): void => void causes.push(forbiddenValue("resourceVersionMatch", why));
  if (sendInitialEvents !== undefined && match !== "NotOlderThan")
    forbid("sendInitialEvents requires setting resourceVersionMatch to NotOlderThan");
  if (match && sendInitialEvents === undefined)
    forbid("resourceVersionMatch is forbidden for watch unless sendInitialEvents is provided");
  if (match && token) forbid("resourceVersionMatch is forbidden when continue is provided");
  if (match && match !== "NotOlderThan")
    causes.push(unsupportedValue("resourceVersionMatch", match, ["NotOlderThan"]));
  if (causes.length > 0) throw invalidOptions("ListOptions", ...causes);
}
