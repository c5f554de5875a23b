import { isSliceOver, yieldToEventLoop } from "../../lib/async/time-slice.ts";
import type { Status } from "../../registry/generic/errors.ts";
import type { QueryKind, StoredKind } from "../../registry/generic/kind.ts";
import { answerQuery } from "../../registry/generic/query.ts";
import type { StoredItem } from "../../registry/generic/reads/item.ts";
import { writeInTurn } from "../../registry/generic/writes/large-writes.ts";
import type { Store } from "../../registry/generic/writes/store.ts";
import { auditRequest } from "../audit.ts";
import { negotiate } from "../negotiation.ts";
import { sendParts, sendText } from "../responses.ts";
import type { Call } from "./call.ts";
import { Presenter } from "./presenter.ts";
import { readPage, sendList } from "./reads.ts";
import {
  parseDeleteOptions,
  parseForce,
  parseObjectBody,
  parseWriteOptions,
  patchTypes,
  requireMediaType,
} from "./write-options.ts";

type WriteCall = Call<StoredKind>;
type Respond = (item: StoredItem, code?: number, dryRun?: boolean) => Promise<void>;

/** Negotiates before anything is written, so that a 406 leaves no trace. */
function prepareResponse(call: WriteCall): Respond {
  const { request, reply } = call;
  const presenter = new Presenter(call, "object");
  return (item, code = 200, dryRun) => {
    const resourceVersion = item.entry.revision ? String(item.entry.revision) : undefined;
    auditRequest(request, { code, name: item.name, dryRun, resourceVersion });
    return sendText(reply.code(code), presenter.contentType, presenter.object(item));
  };
}

const bodyBytes = ({ request }: Call): number => (request.body as Buffer | undefined)?.length ?? 0;

/** Runs a write in its turn. The body is parsed within that turn, which bounds the memory that parsing takes. */
function inTurn<T>(call: WriteCall, write: (store: Store) => Promise<T>): Promise<T> {
  const { registry, kind, target, ticket } = call;
  const store = registry.store(kind);
  return store.inTurn(target, bodyBytes(call), () => write(store), ticket);
}

export async function create(call: WriteCall): Promise<void> {
  const respond = prepareResponse(call);
  const item = await inTurn(call, (store) =>
    store.create(call.target.namespace, parseObjectBody(call), parseWriteOptions(call, "CreateOptions")),
  );
  await respond(item, 201);
}

export async function update(call: WriteCall): Promise<void> {
  const respond = prepareResponse(call);
  const item = await inTurn(call, (store) =>
    store.update(call.target, parseObjectBody(call), parseWriteOptions(call, "UpdateOptions")),
  );
  await respond(item);
}

export async function patch(call: WriteCall): Promise<void> {
  const { kind, target } = call;
  const respond = prepareResponse(call);
  const mediaType = requireMediaType(call, Object.keys(patchTypes) as (keyof typeof patchTypes)[]);
  const type = patchTypes[mediaType];
  const force = parseForce(call, type === "apply");
  const authorizeCreate = (): Promise<void> =>
    call.authorize({ verb: "create", group: kind.group, resource: kind.plural, ...target });
  const { item, isCreated } = await inTurn(call, async (store) => {
    const options = parseWriteOptions(call, "PatchOptions");
    const body = parseObjectBody(call, [mediaType]);
    if (type === "apply") return store.apply(target, body, { ...options, force, authorizeCreate });
    return { item: await store.patch(target, type, body, options), isCreated: false };
  });
  await respond(item, isCreated ? 201 : 200);
}

export async function remove(call: WriteCall): Promise<void> {
  const { kind, target, request, reply } = call;
  const respond = prepareResponse(call);
  const { item, isGone, dryRun } = await inTurn(call, async (store) => {
    const options = parseDeleteOptions(call);
    return { ...(await store.delete(target, options)), dryRun: options.dryRun };
  });
  if (!isGone) return respond(item, 200, dryRun);
  auditRequest(request, { code: 200, dryRun });
  const details = { name: target.name, group: kind.group, kind: kind.plural, uid: item.metadata.uid };
  const status: Status = { kind: "Status", apiVersion: "v1", metadata: {}, status: "Success", details };
  await sendText(reply, "application/json", [JSON.stringify(status)]);
}

export async function removeCollection(call: WriteCall): Promise<void> {
  const presenter = new Presenter(call, "list");
  const options = await inTurn(call, async () => parseDeleteOptions(call));
  const { metadata, members } = await readPage(call);
  // The reply shows the objects as they were, which history may not hold for long.
  const items = members.map((member) => member.load() as StoredItem);
  await call.registry.store(call.kind).deleteAll(items, options);
  auditRequest(call.request, { code: 200, count: items.length, dryRun: options.dryRun });
  await sendList(call, presenter, { metadata, members: items });
}

export async function ask(call: Call<QueryKind>): Promise<void> {
  const { kind, target, registry, request, reply, ticket, authorize } = call;
  const { contentType } = negotiate(request.headers.accept, "plain");
  const context = { log: registry.log, user: request.user.username, signal: ticket.signal };
  const options = { ...parseWriteOptions(call, "CreateOptions"), authorize, ...context };
  const body = await writeInTurn(
    target.namespace,
    bodyBytes(call),
    async () => parseObjectBody(call),
    ticket,
  );
  const answer = await answerQuery(kind, target.namespace, body, options);
  await sendParts(reply.code(201), contentType, async (write) => {
    for (const part of answer) {
      await ticket.sendCounted(() => part, write);
      if (isSliceOver()) await yieldToEventLoop();
    }
  });
}
