import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import { notFound } from "../../registry/generic/errors.ts";
import type { StoredKind, ViewKind } from "../../registry/generic/kind.ts";
import type { Pieces } from "../../registry/generic/pieces.ts";
import { parsePosition } from "../../registry/generic/reads/collection.ts";
import { listPage, newestSnapshot, type Page } from "../../registry/generic/reads/list.ts";
import type { WatchOptions } from "../../registry/generic/reads/watch.ts";
import { Selection } from "../../registry/generic/selectors/selection.ts";
import { booleanParameter, integerParameter } from "../request-info.ts";
import { sendParts } from "../responses.ts";
import type { Call } from "./call.ts";
import { listEnd, Presenter } from "./presenter.ts";

export type ReadCall = Call<StoredKind | ViewKind>;

export async function get(call: ReadCall): Promise<void> {
  const { reply, kind, target, parameters, registry, ticket } = call;
  const presenter = new Presenter(call, "object");
  const collection = registry.collection(kind);
  const position = parsePosition(collection, parameters.get("resourceVersion") ?? undefined);
  const member = await collection.find(newestSnapshot(registry.log, position), target.namespace, target.name);
  if (!member) throw notFound(kind, target.name);
  const load = async (): Promise<Pieces> => presenter.object(await presenter.load(member));
  await sendParts(reply, presenter.contentType, (write) => ticket.sendCounted(load, write));
}

export async function list(call: ReadCall): Promise<void> {
  const presenter = new Presenter(call, "list");
  await sendList(call, presenter, await readPage(call));
}

/** Loads one member at a time, at the client's pace, so that a list of any length holds little memory. */
export function sendList(
  { reply, ticket }: Call,
  presenter: Presenter,
  { metadata, members }: Page,
): Promise<void> {
  return sendParts(reply, presenter.contentType, async (write) => {
    if (members.length === 0) await write(presenter.listPart(metadata, undefined, true));
    for (const [index, member] of members.entries()) {
      if (isSliceOver()) await yieldToEventLoop();
      const load = async (): Promise<Pieces> =>
        presenter.listPart(metadata, await presenter.load(member), index === 0);
      await ticket.sendCounted(load, write);
    }
    await write([listEnd]);
  });
}

export function readPage(call: ReadCall): Promise<Page> {
  const { registry, kind } = call;
  return listPage(registry.log, registry.collection(kind), parseSelection(call), parseReadOptions(call));
}

export function parseSelection({ kind, target, parameters }: ReadCall): Selection {
  const [labels, fields] = [parameters.get("labelSelector") ?? "", parameters.get("fieldSelector") ?? ""];
  return new Selection(target.namespace, labels, fields, kind.selectableFields);
}

export function parseReadOptions({ parameters }: ReadCall): WatchOptions & { timeoutSeconds?: number } {
  return {
    timeoutSeconds: integerParameter(parameters, "timeoutSeconds"),
    resourceVersion: parameters.get("resourceVersion") ?? undefined,
    resourceVersionMatch: parameters.get("resourceVersionMatch") ?? undefined,
    continue: parameters.get("continue") ?? undefined,
    limit: integerParameter(parameters, "limit"),
    sendInitialEvents: booleanParameter(parameters, "sendInitialEvents"),
    allowWatchBookmarks: booleanParameter(parameters, "allowWatchBookmarks"),
  };
}
