import type { Pieces, QueryContext, QueryKind } from "./kind.ts";
import { now } from "./object-meta.ts";
import { type DecodeOptions, decodeObject, refuseBody } from "./writes/decode.ts";
import { validateQuery } from "./writes/lifecycle.ts";
import type { Body } from "./writes/request-body.ts";

export interface QueryOptions extends DecodeOptions, Omit<QueryContext, "warn"> {}

/** Returns the query with its answer in `status`, as parts of JSON. Nothing is kept. */
export async function answerQuery(
  kind: QueryKind,
  namespace: string,
  body: Body,
  options: QueryOptions,
): Promise<Iterable<Pieces>> {
  const { status: _, ...query } = decodeObject(kind, { namespace }, body, options, refuseBody);
  validateQuery(kind, query);
  for (const access of kind.requires(query)) await options.authorize(access);
  const { log, user, signal, authorize } = options;
  signal.throwIfAborted();
  const status = await kind.answer(query, {
    log,
    user,
    signal,
    authorize,
    warn: (message) => options.warn?.(message),
  });
  query.metadata.creationTimestamp = now();
  const head = `${JSON.stringify(query).slice(0, -1)},"status":`;
  return typeof status === "object" && "parts" in status
    ? enclose(head, status.parts)
    : [[head, status, "}"].flat()];
}

function* enclose(head: string, parts: Iterable<string>): Iterable<Pieces> {
  yield [head];
  for (const part of parts) yield [part];
  yield ["}"];
}
