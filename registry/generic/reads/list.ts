import { CompactedError, type LogReader } from "../../../storage/log.ts";
import { forbiddenValue, unsupportedValue } from "../causes.ts";
import { ApiError, badRequest, type Cause, invalidOptions } from "../errors.ts";
import type { ListMeta } from "../object-meta.ts";
import type { Selection } from "../selectors/selection.ts";
import { type Collection, type Member, type Position, parsePosition } from "./collection.ts";
import { decodeToken, encodeToken } from "./continue-token.ts";
import { Snapshot } from "./snapshot.ts";

export interface ListOptions {
  resourceVersion?: string;
  resourceVersionMatch?: string;
  sendInitialEvents?: boolean;
  limit?: number;
  continue?: string;
}

export interface Page {
  metadata: ListMeta;
  members: Member[];
}

/** Without a revision, the list goes on in the newest state. */
type Cursor = { revision?: number; afterKey: string; remaining?: number };

/** Returns the newest state, which must not be older than `position`. */
export function newestSnapshot(log: LogReader, position: Position | undefined): Snapshot {
  if (!position || position.revision <= log.revision) return new Snapshot(log);
  const cause = { reason: "ResourceVersionTooLarge", message: "Too large resource version" };
  const message = `Timeout: ${cause.message}: ${position.revision}, current: ${log.revision}`;
  throw new ApiError("Timeout", message, { causes: [cause], retryAfterSeconds: 1 });
}

export async function listPage(
  log: LogReader,
  collection: Collection,
  selection: Selection,
  options: ListOptions,
): Promise<Page> {
  const limit = options.limit && options.limit > 0 ? options.limit : Infinity;
  const { snapshot, afterKey, remaining } = findStart(log, collection, options, limit);
  // The first page counts what follows; later ones subtract, so that paging stays linear.
  const isCounting = afterKey === "" && !selection.hasSelectors;
  const members = await collection.select(snapshot, selection, afterKey, isCounting ? Infinity : limit + 1);
  const metadata: ListMeta = { resourceVersion: collection.versionAt(snapshot.revision) };
  if (members.length > limit) {
    const total = isCounting ? members.length : remaining;
    members.length = limit;
    metadata.remainingItemCount = total === undefined ? undefined : total - limit;
    const cursor: Cursor = {
      revision: snapshot.revision,
      afterKey: members.at(-1)?.key ?? "",
      remaining: metadata.remainingItemCount,
    };
    metadata.continue = encodeToken(cursor);
  }
  return { metadata, members };
}

function findStart(
  log: LogReader,
  collection: Collection,
  options: ListOptions,
  limit: number,
): Cursor & { snapshot: Snapshot } {
  const cause = findBadOption(options);
  if (cause) throw invalidOptions("ListOptions", cause);
  const position = parsePosition(collection, options.resourceVersion);
  if (options.continue) {
    if (position) throw badRequest("specifying resource version is not allowed when using continue");
    const cursor = decodeToken<Cursor>(
      options.continue,
      ({ revision = 0, afterKey, remaining = 0 }) =>
        typeof afterKey === "string" && [revision, remaining].every(Number.isSafeInteger),
    );
    if (cursor.revision !== undefined && !collection.holds(cursor.revision)) throw expiredCursor(cursor);
    return { ...cursor, snapshot: new Snapshot(log, cursor.revision) };
  }
  const newest = newestSnapshot(log, position);
  const isExact = options.resourceVersionMatch ? options.resourceVersionMatch === "Exact" : limit < Infinity;
  if (!position || !isExact) return { snapshot: newest, afterKey: "" };
  // A position among the events of a revision names no whole state. The nearest one serves, unless Exact is asked.
  const isPartial = position.ordinal !== undefined && options.resourceVersionMatch === "Exact";
  if (isPartial || !collection.holds(position.revision)) throw new CompactedError(position.revision);
  return { snapshot: new Snapshot(log, position.revision), afterKey: "" };
}

function expiredCursor({ afterKey }: Cursor): ApiError {
  const error = new ApiError(
    "Expired",
    "The continue token is too old for a consistent list. Start again, or go on in the newest state with the token in this response.",
  );
  error.status.metadata.continue = encodeToken({ afterKey });
  return error;
}

function findBadOption(options: ListOptions): Cause | undefined {
  const { resourceVersion, resourceVersionMatch: match } = options;
  const forbid = (why: string, field = "resourceVersionMatch"): Cause =>
    forbiddenValue(field, `${field} ${why}`);
  if (options.sendInitialEvents !== undefined) return forbid("is forbidden for list", "sendInitialEvents");
  if (!match) return undefined;
  if (!resourceVersion) return forbid("is forbidden unless resourceVersion is provided");
  if (options.continue) return forbid("is forbidden when continue is provided");
  if (match === "Exact" && resourceVersion === "0")
    return forbid('"exact" is forbidden for resourceVersion "0"');
  if (match === "Exact" || match === "NotOlderThan") return undefined;
  return unsupportedValue("resourceVersionMatch", match, ["Exact", "NotOlderThan", ""]);
}
