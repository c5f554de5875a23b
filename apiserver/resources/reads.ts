import { notFound } from "../../registry/generic/errors.ts";
import type { StoredKind, ViewKind } from "../../registry/generic/kind.ts";
import { parsePosition } from "../../registry/generic/reads/collection.ts";
import { listPage, newestSnapshot, type Page } from "../../registry/generic/reads/list.ts";
import type { WatchOptions } from "../../registry/generic/reads/watch.ts";
import { Selection } from "../../registry/generic/selectors/selection.ts";
import { booleanParameter, integerParameter } from "../request-info.ts";
import { sendText } from "../responses.ts";
import type { Call } from "./call.ts";
import { Presenter } from "./presenter.ts";

export type ReadCall = Call<StoredKind | ViewKind>;

export async function get({ request, reply, kind, target, parameters, registry }: ReadCall): Promise<void> {
  const presenter = new Presenter(kind, request, "object");
  const collection = registry.collection(kind);
  const position = parsePosition(collection, parameters.get("resourceVersion") ?? undefined);
  const member = await collection.find(newestSnapshot(registry.log, position), target.namespace, target.name);
  if (!member) throw notFound(kind, target.name);
  await sendText(reply, presenter.contentType, presenter.object(await member.load()));
}

export async function list(call: ReadCall): Promise<void> {
  const presenter = new Presenter(call.kind, call.request, "list");
  await sendText(call.reply, presenter.contentType, presenter.list(await readPage(call)));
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
